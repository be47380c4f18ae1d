-- Describes a lock without changing it.
-- KEYS: lock, holders, waiters
-- Replies: holds, their weight, waiters, then for the first holders: token, since, lease left, terms
--include pack
--include lock_entry
--include lock_owner

return function(keys)
  local lock, holders, waiters = keys[1], keys[2], keys[3]
  local state = redis.call('HGET', lock, 'state')
  if not state then
    local owner, token, terms = owner_of(lock)
    if not owner then
      return pack({ '0', '0', '0' })
    end
    local weight, left = string.match(terms, '^%d+'), redis.call('PTTL', lock)
    return pack({ '1', weight, '0', token, int(math.floor(token / 1000)), int(left), terms })
  end

  -- Tickets that have expired stay until the next write, so look at as many as is cheap.
  local millis = now()
  local function entry(ticket)
    return parse(redis.call('HGET', lock, ticket) or '0 0 0 0 ')
  end
  local used, waiting = tonumber(string.match(state, ' (%d+)')), redis.call('ZCARD', waiters)
  for _, ticket in ipairs(redis.call('ZRANGEBYSCORE', holders, '-inf', int(millis), 'LIMIT', '0', '1000')) do
    used = used - select(4, entry(ticket))
  end
  for _, ticket in ipairs(redis.call('ZRANGE', waiters, '0', '999')) do
    if select(2, entry(ticket)) <= millis then
      waiting = waiting - 1
    end
  end
  local after = '(' .. int(millis)
  local out = { int(redis.call('ZCOUNT', holders, after, '+inf')), int(used), int(waiting) }
  local live = redis.call('ZRANGEBYSCORE', holders, after, '+inf', 'WITHSCORES', 'LIMIT', '0', '100')
  for i = 1, #live, 2 do
    local token, since, terms = entry(live[i])
    for _, field in ipairs({ int(token), int(since), int(live[i + 1] - millis), terms }) do
      out[#out + 1] = field
    end
  end
  return pack(out)
end
