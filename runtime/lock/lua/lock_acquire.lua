-- Grants a hold, or a place among the waiters.
-- KEYS: lock, holders, waiters, [token counter]
-- ARGV: lease, terms, window of a place or 0 not to wait, ticket, [ticket to re-enter]
-- Replies: the token, or minus the milliseconds to wait at most
-- Refuses: "busy", "again" (ask once more), "lost" (the ticket to re-enter is gone)
--include lock_token

return function(keys, lease, terms, window, ticket, outer)
  if not outer and redis.call('EXISTS', keys[1]) == 0 then
    local token = keys[4] and next_token(0, keys[4]) or stamp()
    redis.call('HSET', keys[1], 'owner:' .. ticket, token .. ' ' .. terms)
    redis.call('PEXPIRE', keys[1], lease)
    return token
  end

  --include lock_state
  local limit, settled = tonumber(string.match(terms, '^%d+ (%d+)')), true
  -- Live holders that leave no room are all that a newcomer needs to know.
  if outer or used <= limit or soonest <= millis or soonest == never then
    --include lock_admit
    settled = settle()
    local granted = false
    if outer then
      local entry = redis.call('HGET', lock, outer)
      if entry and tonumber(redis.call('ZSCORE', holders, outer) or 0) > millis then
        granted = string.match(entry, '^%d+')
        hold(ticket, granted, millis, terms, millis + lease)
      end
    elseif not head and used <= limit then
      granted = admit(ticket, terms, millis + lease)
    end
    finish()
    if granted then
      return granted
    elseif outer then
      return false, 'lost'
    end
  end
  if window == '0' then
    return false, settled and 'busy' or 'again'
  end

  --include lock_place
  arrivals = int(arrivals + 1)
  redis.call('ZADD', waiters, arrivals, ticket)
  local entry = place(terms, window)
  save(ticket, entry)
  return patience(settled)
end
