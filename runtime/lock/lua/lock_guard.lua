-- Lets a write through only while a ticket holds the lock.
-- KEYS: lock, holders    ARGV: ticket
-- Refuses: "lost"
local holds = import('holds')

return function(keys, ticket)
  local key, holders = unpack(keys)
  if not holds(key, holders, ticket) then
    return false, 'lost'
  end
end
