-- Grants a hold, or a place among the waiters.
-- KEYS: lock, holders, waiters, [token counter]
-- ARGV: ticket, lease, terms, [window of a place; absent or 0 not to wait], [ticket to re-enter]
-- Replies: the token, or minus the milliseconds to wait at most
-- Refuses: "busy", "again" (ask once more), "lost" (the ticket to re-enter is gone)
--include lock_token

return function(keys, ticket, lease, terms, window, outer)
  if not outer and redis.call('EXISTS', keys[1]) == 0 then
    local token = int(next_token(0, keys[4]))
    redis.call('HSET', keys[1], 'owner', ticket, 'token', token, 'terms', terms)
    redis.call('PEXPIRE', keys[1], lease)
    return token
  end

  --include lock_state
  local reply, reason = false, 'lost'
  local settled = settle()
  if outer then
    local entry = redis.call('HGET', lock, outer)
    if entry and tonumber(redis.call('ZSCORE', holders, outer) or 0) > millis then
      reply, reason = int((parse(entry))), nil
      hold(ticket, (parse(entry)), millis, terms, millis + lease)
    end
  elseif not head and used <= select(5, parse('0 0 ' .. terms)) then
    reply, reason = int(admit(ticket, terms, millis + lease)), nil
  elseif tonumber(window or 0) == 0 then
    reason = settled and 'busy' or 'again'
  else
    arrivals, head = arrivals + 1, head or ticket
    redis.call('ZADD', waiters, int(arrivals), ticket)
    place(ticket, terms, window)
    reply, reason = patience(settled), nil
  end
  save()
  return reply, reason
end
