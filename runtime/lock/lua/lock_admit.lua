-- Brings a lock up to date, and lets holders in and out. Call finish after any change.
--include lock_token
--include lock_entry
--include lock_keep
--include lock_tell

local bound = 100 -- of the tickets that one call expires, admits or evicts
local head = redis.call('ZRANGE', waiters, '0', '0')[1]
local backlog = false -- more holders have expired than one call removes
if keys[4] then
  counted(keys[4]) -- if it is unreadable, fail before the first write
end

local function hold(ticket, its_token, since, terms, expiry)
  redis.call('HSET', lock, ticket, its_token .. ' ' .. int(since) .. ' ' .. terms)
  keep(ticket, expiry)
  used = used + string.match(terms, '^%d+')
end

local function admit(ticket, terms, expiry)
  token = next_token(token, keys[4])
  hold(ticket, token, millis, terms, expiry)
  return token
end

local function dequeue(ticket)
  redis.call('ZREM', waiters, ticket)
  head = redis.call('ZRANGE', waiters, '0', '0')[1]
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
    dequeue(ticket)
  end
  return true
end

-- Admits waiters in order while they fit. A place becomes a hold with its expiry unchanged, so dead
-- waiters cost one window in all. Returns false if there was too much to do in one go.
local function settle()
  for _ = 1, bound do
    if not head then
      return not backlog
    end
    local _, expiry, terms, _, limit = parse(redis.call('HGET', lock, head) or '0 0 0 0 ')
    if expiry <= millis then
      redis.call('HDEL', lock, head)
    elseif used <= limit then
      tell(lock, head, admit(head, terms, expiry))
    else
      return not backlog
    end
    dequeue(head)
  end
  return false
end

local function finish()
  if used == 0 and not head then
    redis.call('DEL', lock)
  else
    save()
  end
end

if not state or used > 0 and soonest == never then
  -- If the hash or the holders were deleted or evicted, what is left of the lock goes too.
  --include lock_owner
  local owner, its_token, terms
  if not state then
    owner, its_token, terms = owner_of(lock)
  end
  local left = redis.call('PTTL', lock)
  redis.call('UNLINK', lock, holders, waiters)
  used, expires, soonest, head = 0, '0', never, nil
  if owner then
    -- PTTL counts from the present, which is later than `millis` by all that this script has done.
    local time = redis.call('TIME')
    local expiry = time[1] * 1000 + math.floor(time[2] / 1000) + math.max(left, 0) + 1
    token = its_token
    hold(owner, token, math.floor(token / 1000), terms, expiry)
  end
elseif soonest <= millis then
  local expired = redis.call('ZRANGEBYSCORE', holders, '-inf', int(millis), 'LIMIT', '0', int(bound))
  for _, ticket in ipairs(expired) do
    remove(ticket)
  end
  backlog = #expired == bound
end
