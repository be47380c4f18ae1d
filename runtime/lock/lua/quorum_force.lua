-- Takes a vote back, whoever has it.
-- KEYS: lock
-- Replies: "1" if somebody had
return function(keys)
  if redis.call('GET', keys[1]) then
    redis.call('DEL', keys[1])
    redis.pcall('PUBLISH', keys[1], '')
    return '1'
  end
end
