-- Counts down by one. At zero it opens the latch and tells the waiters.
-- KEYS: latch, opened    ARGV: ttl (0 for none), reach, for lib/publish.lua
-- Replies: the count before, or nothing if the latch was open
-- Refuses: "expired"
local now = import('clock')
local int = import('int')
local draft = import('draft')
local publish = import('publish')
local read_countdown, remembered_for = import('countdown')

return function(keys, ttl, reach)
  local latch, opened = unpack(keys)
  local count, generation, time_left = read_countdown(latch, opened, ttl)
  if time_left <= 0 then
    return false, 'expired'
  end
  local planned = draft(latch, 'hash')
  planned.count = (planned.count or tonumber(count or 0)) - 1
  if planned.count < 0 then
    return
  elseif planned.count > 0 then
    return count, function()
      redis.call('HINCRBY', latch, 'count', '-1')
    end
  end

  local forgotten = redis.call('ZRANGEBYSCORE', opened, '-inf', int(now() - remembered_for), 'LIMIT', '0', '10')
  return count, function()
    for _, old in ipairs(forgotten) do
      redis.call('ZREM', opened, old)
    end
    redis.call('ZADD', opened, int(now()), generation)
    redis.call('PEXPIRE', opened, int(ttl + remembered_for))
    redis.call('DEL', latch)
    publish(latch, generation, reach)
  end
end
