-- Takes a vote back, and wakes the waiters on the channel that has the lock's name.
-- KEYS: lock    ARGV: ticket, [anything, to wake nobody]
-- Refuses: "lost"
--include quorum_holds

return function(keys, ticket, quietly)
  if not holds(keys[1], ticket) then
    return false, 'lost'
  end
  redis.call('DEL', keys[1])
  if not quietly then
    redis.pcall('PUBLISH', keys[1], '')
  end
end
