-- A latch is a hash of count, generation and, if it has a ttl, deadline. A sorted set has the
-- generations that reached zero lately, so that their waiters can tell that from an expiry. While
-- there is no hash, that set also shows that the last countdown did reach zero.
local now = import('clock')

local remembered_for = 60000 -- milliseconds, an opening or an expiry

-- Returns count, generation and the milliseconds left. The count is false if no countdown is stored. With
-- a ttl, that may be one that expired long ago, so it has no time left unless it is known to have opened.
local function read_countdown(latch, opened, ttl)
  local count, generation, deadline = unpack(redis.call('HMGET', latch, 'count', 'generation', 'deadline'))
  if not count and ttl ~= '0' and redis.call('ZCARD', opened) == 0 then
    return false, false, 0
  end
  return count, generation, deadline and deadline - now() or math.huge
end

return read_countdown, remembered_for
