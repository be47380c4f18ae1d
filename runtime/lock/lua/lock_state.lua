-- A lock that has more than one ticket, or is about to. Call save after any change.
--include lock_token
--include lock_entry
--include lock_expire

local lock, holders, waiters = keys[1], keys[2], keys[3]
local millis = now()
local bound = 100 -- of the tickets that one call expires, admits or evicts

local found = redis.call('HMGET', lock, 'owner', 'terms', 'token', 'used', 'arrivals', 'ends')
local soonest = tonumber(redis.call('ZRANGE', holders, '0', '0', 'WITHSCORES')[2] or 2 ^ 53) -- expiry of a holder
local expired = soonest > millis and {} or redis.call('ZRANGEBYSCORE', holders, '-inf', int(millis), 'LIMIT', '0', int(bound))
local entered, queued -- whether an index has been added to, and so may be new
local head = redis.call('ZRANGE', waiters, '0', '0')[1]
local token, used = tonumber(found[3] or 0), tonumber(found[4] or 0)
local arrivals, ends = tonumber(found[5] or 0), tonumber(found[6] or 0)
if keys[4] then
  counted(keys[4]) -- if it is unreadable, fail before the first write
end

-- Gives a holder its expiry.
local function keep(ticket, expiry)
  redis.call('ZADD', holders, int(expiry), ticket)
  ends, soonest, entered = math.max(ends, expiry), math.min(soonest, expiry), true
end

local function hold(ticket, its_token, since, terms, expiry)
  redis.call('HSET', lock, ticket, string.format('%d %d %s', its_token, since, terms))
  keep(ticket, expiry)
  used = used + string.match(terms, '^%d+')
end

local function admit(ticket, terms, expiry)
  token = next_token(token, keys[4])
  hold(ticket, token, millis, terms, expiry)
  return token
end

-- Removes a ticket, and says whether it was there.
local function remove(ticket)
  local entry = redis.call('HGET', lock, ticket)
  if not entry then
    redis.call('ZREM', holders, ticket)
    return false
  end
  local its_token, _, _, weight = parse(entry)
  redis.call('HDEL', lock, ticket)
  if its_token > 0 then
    used = used - weight
    redis.call('ZREM', holders, ticket)
  else
    redis.call('ZREM', waiters, ticket)
    head = redis.call('ZRANGE', waiters, '0', '0')[1]
  end
  return true
end

-- Tells a ticket's client its token, or 0 for an eviction. This is a hint, so it may fail.
local function tell(ticket, its_token)
  local inbox = string.match(lock, '^([^{]*:)%a+:{') .. 'inbox:' .. string.sub(ticket, 1, 16)
  redis.pcall('PUBLISH', inbox, ticket .. ' ' .. int(its_token))
end

-- Admits waiters in order while they fit. A place becomes a hold with its expiry unchanged, so dead
-- waiters cost one window in all. Returns false if there was too much to do in one go.
local function settle()
  for _ = 1, bound do
    if not head then
      return #expired < bound
    end
    local entry = redis.call('HGET', lock, head)
    local _, expiry, terms, _, limit = parse(entry or '0 0 0 0 ')
    if expiry <= millis then
      redis.call('HDEL', lock, head)
    elseif used <= limit then
      tell(head, admit(head, terms, expiry))
    else
      return #expired < bound
    end
    redis.call('ZREM', waiters, head)
    head = redis.call('ZRANGE', waiters, '0', '0')[1]
  end
  return false
end

-- Gives a waiter its place, or extends it.
local function place(ticket, terms, window)
  redis.call('HSET', lock, ticket, string.format('0 %d %s', millis + window, terms))
  ends, queued = math.max(ends, millis + window), true
end

-- The reply to a waiter: minus the milliseconds after which a holder may have expired.
local function patience(settled)
  return '-' .. int(settled and math.min(math.max(soonest - millis, 0), 60000) or 0)
end

local function save()
  if used == 0 and not head then
    redis.call('DEL', lock)
    return
  end
  local later = ends > tonumber(found[6] or 0)
  -- The slack spares a busy lock from moving its expiry with every call.
  local at = later and int(ends + 20) or found[6]
  redis.call('HSET', lock, 'token', int(token), 'used', int(used), 'arrivals', int(arrivals), 'ends', at)
  if later then
    expire(keys, at)
    return
  end
  if entered then
    redis.call('PEXPIREAT', holders, at)
  end
  if queued then
    redis.call('PEXPIREAT', waiters, at)
  end
end

if found[4] and (used == 0 or soonest < 2 ^ 53) then
  for _, ticket in ipairs(expired) do
    remove(ticket)
  end
else
  -- If the hash or the holders were deleted or evicted, what is left of the lock goes too.
  redis.call('UNLINK', holders, waiters)
  if found[4] then
    redis.call('UNLINK', lock)
    used, found[6] = 0, false
  end
  expired, head = {}, nil
  soonest = 2 ^ 53
  if found[1] then
    local left = redis.call('PTTL', lock)
    redis.call('HDEL', lock, 'owner', 'terms')
    hold(found[1], token, math.floor(token / 1000), found[2], millis + math.max(left, 0) + 1)
  end
end
