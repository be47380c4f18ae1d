-- Sets a counter.
-- KEYS: counter    ARGV: value
return function(keys, value)
  draft(keys[1], 'string').value = value
  redis.call('STRLEN', keys[1]) -- SET would replace a key of another type
  return nil, function()
    redis.call('SET', keys[1], value)
  end
end
