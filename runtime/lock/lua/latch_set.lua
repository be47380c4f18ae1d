-- Starts a countdown, unless one is under way.
-- KEYS: latch, opened    ARGV: ttl (0 for none), generation, count
-- Replies: nothing, or "busy"
local now = import('clock')
local int = import('int')
local read_countdown, remembered_for = import('countdown')

return function(keys, ttl, generation, count)
  local latch, opened = unpack(keys)
  local counting, _, time_left = read_countdown(latch, opened, '0')
  if counting and time_left > 0 then
    return 'busy'
  end
  if redis.call('PTTL', opened) > remembered_for then
    redis.call('PEXPIRE', opened, int(remembered_for)) -- an earlier opening must not outlast this countdown
  end
  redis.call('DEL', latch)
  redis.call('HSET', latch, 'count', count, 'generation', generation)
  if ttl ~= '0' then
    redis.call('HSET', latch, 'deadline', int(now() + ttl))
    redis.call('PEXPIRE', latch, int(ttl + remembered_for))
  end
end
