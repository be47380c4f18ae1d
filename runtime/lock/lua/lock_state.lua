-- Reads a lock that has more than one ticket, or is about to. See lock_entry.lua.
local lock, holders, waiters = keys[1], keys[2], keys[3]
local millis = now()
local state = redis.call('HGET', lock, 'state')
local token, used, arrivals, expires = string.match(state or '0 0 0 0', '^(%d+) (%d+) (%d+) (%d+)$')
used = tonumber(used)
local never = 2 ^ 53
local soonest = tonumber(redis.call('ZRANGE', holders, '0', '0', 'WITHSCORES')[2] or never) -- expiry of a holder
local ends = 0 -- the latest expiry that this call has given
local entered, queued -- whether an index has been added to, and so may be new

-- Follows any change. It writes the given fields too.
local function save(...)
  local later = ends > tonumber(expires)
  if later then
    expires = int(ends + 100) -- the slack spares a busy lock from moving its expiry with every call
  end
  redis.call('HSET', lock, 'state', token .. ' ' .. int(used) .. ' ' .. arrivals .. ' ' .. expires, ...)
  -- The keys expire together: an index that went first would strand its entries.
  if later then
    redis.call('PEXPIREAT', lock, expires)
  end
  if later or entered then
    redis.call('PEXPIREAT', holders, expires)
  end
  if later or queued then
    redis.call('PEXPIREAT', waiters, expires)
  end
end
