-- Counts down by one. At zero it opens the latch and tells the waiters.
-- KEYS: latch, opened
-- Replies: the count that is left, or nothing for zero
-- Refuses: "expired"
--include latch_state

return function(keys)
  local latch, opened = keys[1], keys[2]
  local count, generation, left = countdown(latch)
  if not count then
    return
  elseif left <= 0 then
    return false, 'expired'
  elseif count ~= '1' then
    redis.call('HINCRBY', latch, 'count', '-1')
    return redis.call('HGET', latch, 'count') -- as text, which Lua does not round
  end

  local millis = now()
  for _, old in ipairs(redis.call('ZRANGEBYSCORE', opened, '-inf', int(millis - memory), 'LIMIT', '0', '10')) do
    redis.call('ZREM', opened, old)
  end
  redis.call('ZADD', opened, int(millis), generation)
  redis.call('PEXPIRE', opened, int(memory))
  redis.call('DEL', latch)
  redis.pcall('PUBLISH', latch, generation)
end
