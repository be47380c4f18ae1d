-- Ends a hold or a place, and hands the lock to the waiters that are next.
-- KEYS: lock, holders, waiters, [token counter]    ARGV: ticket
-- Refuses: "lost"
return function(keys, ticket)
  local owner = redis.call('HGET', keys[1], 'owner')
  if owner == ticket then
    redis.call('DEL', keys[1])
    return
  elseif owner then
    return false, 'lost'
  end

  --include lock_state
  local was_there = remove(ticket)
  settle()
  save()
  if not was_there then
    return false, 'lost'
  end
end
