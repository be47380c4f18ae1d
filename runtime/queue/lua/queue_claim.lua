-- Takes back messages whose leases have expired, then leases the first that are due. A message
-- that has been delivered before is leased alone, and only if the caller can start it at once.
-- KEYS: messages, pending, state, leased, dead, [the topic's groups]
-- ARGV: ticket, lease, how many, 1 if the caller is idle, attempts or 0, 1 if the queue has a
--       capacity, [the group]
-- Replies: now, milliseconds until there may be more (-1: when the caller is idle), how many died,
--          the state before the claim, then the id of each message
-- Attaches: their records
-- Refuses: "no group" (looked into only if there is nothing to claim)
--include pack
--include queue_record

local budget = 1048576 -- bytes of large records that one call handles

return function(keys, ticket, lease, want, idle, max_attempts, bounded, group)
  local messages, pending, state, leased = keys[1], keys[2], keys[3], keys[4]
  local millis, died = now(), 0
  local horizon = int(millis)
  local expired = redis.call('ZRANGEBYSCORE', leased, '-inf', '(' .. horizon, 'LIMIT', '0', '100')
  if expired[1] then
    --include queue_unlease
    local first, spent = first_due(pending), 0
    redis.call('XLEN', keys[5])
    for _, id in ipairs(expired) do
      local record = redis.call('HGET', messages, id)
      local attempts = string.match(redis.call('HGET', state, id) or '', '^%d+') or '1'
      if not record then
        redis.call('ZREM', leased, id)
      elseif max_attempts ~= '0' and tonumber(attempts) >= tonumber(max_attempts) then
        bury(keys, bounded, id, record, attempts, 'its lease expired: the consumer died or was cut off')
        died = died + 1
      else
        put_back(keys, id, record, attempts .. '!')
      end
      spent = spent + #(record or '')
      if spent > budget then
        break
      end
    end
    wake(messages, millis, first)
  end

  local members = redis.call('ZRANGEBYSCORE', pending, '-inf', horizon, 'LIMIT', '0', want)
  if group and not (members[1] or expired[1]) then
    if not string.find(',' .. (redis.call('GET', keys[6]) or ''), ',' .. group .. ',', 1, true) then
      return false, 'no group'
    end
  end

  local ids, spent = {}, 0
  for i = 1, #members do
    ids[i] = string.sub(members[i], 14)
    if string.byte(members[i], 13) == 76 then -- L
      spent = spent + redis.call('HSTRLEN', messages, ids[i])
      if spent > budget then
        break
      end
    end
  end

  local out, count, before = { horizon, '0', int(died), '0' }, #ids, false
  if count > 0 then
    local states = redis.call('HMGET', state, unpack(ids))
    before = states[1]
    for i = 1, count do
      if states[i] then
        count = (i == 1 and idle == '1') and 1 or i - 1
        break
      end
    end
  end

  local records
  if count > 0 then
    records = redis.call('HMGET', messages, unpack(ids, 1, count))
    out[4] = string.match(before or '', '^%d+!?') or '0'
    local claim = int(string.match(out[4], '%d+') + 1) .. ' ' .. ticket
    local expiry, claims, expiries = int(millis + lease), {}, {}
    for i = 1, count do
      claims[2 * i - 1], claims[2 * i] = ids[i], claim
      expiries[2 * i - 1], expiries[2 * i] = expiry, ids[i]
      out[4 + i] = ids[i]
    end
    redis.call('ZREMRANGEBYRANK', pending, '0', int(count - 1))
    redis.call('HSET', state, unpack(claims))
    redis.call('ZADD', leased, unpack(expiries))
  end

  if count == 0 and #members > 0 then
    out[2] = '-1'
  elseif count == #members and count < tonumber(want) then
    out[2] = int(math.max(math.min(first_due(pending), first_due(leased) + 1, millis + 60000) - millis, 0))
  end
  return pack(out), nil, records
end
