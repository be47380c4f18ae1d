--include lock_state

-- Gives a holder its expiry.
local function keep(ticket, expiry)
  redis.call('ZADD', holders, int(expiry), ticket)
  ends, soonest, entered = math.max(ends, expiry), math.min(soonest, expiry), true
end
