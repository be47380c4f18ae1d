-- Starts a countdown, unless one is under way.
-- KEYS: latch, opened    ARGV: generation, count, ttl (0 for none)
-- Replies: nothing, or "busy"
--include latch_state

return function(keys, generation, count, ttl)
  local present, _, left = countdown(keys[1])
  if present and left > 0 then
    return 'busy'
  end
  redis.call('DEL', keys[1])
  redis.call('HSET', keys[1], 'count', count, 'generation', generation)
  if ttl ~= '0' then
    redis.call('HSET', keys[1], 'deadline', int(now() + ttl))
    redis.call('PEXPIRE', keys[1], int(ttl + memory))
  end
end
