-- Ends a hold or a place, and hands the lock to the waiters that are next.
-- KEYS: lock, holders, waiters, [token counter]    ARGV: ticket
-- Refuses: "lost"
return function(keys, ticket)
  if redis.call('HDEL', keys[1], 'owner:' .. ticket) == 1 then
    return
  end
  --include lock_pass
  if redis.call('HEXISTS', keys[1], 'state') == 0 then
    return false, 'lost'
  end

  --include lock_admit
  local was_there = remove(ticket)
  settle()
  finish()
  if not was_there then
    return false, 'lost'
  end
end
