-- Lets an atomic commit through only while a ticket holds the lock.
-- KEYS: lock, holders, waiters    ARGV: ticket
-- Refuses: "lost"
--include lock_holds

return function(keys, ticket)
  if not holds(keys, ticket) then
    return false, 'lost'
  end
end
