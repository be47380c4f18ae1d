-- Merges one HyperLogLog into another.
-- KEYS: source, destination
return function(keys)
  redis.call('PFCOUNT', keys[1], keys[2]) -- fails unless both are HyperLogLogs
  return nil, function()
    redis.call('PFMERGE', keys[2], keys[2], keys[1])
  end
end
