-- A latch is a hash of count, generation and, if it has a ttl, deadline. A sorted set has the
-- generations that reached zero lately, so that their waiters can tell that from an expiry.

local memory = 60000 -- for how many milliseconds an opening or an expiry is remembered

-- Returns count, generation and the milliseconds left. The count is false for an open latch.
local function countdown(latch)
  local found = redis.call('HMGET', latch, 'count', 'generation', 'deadline')
  return found[1], found[2], found[3] and found[3] - now() or math.huge
end
