-- Makes a vote last for its lease from now.
-- KEYS: lock    ARGV: ticket, lease
-- Refuses: "lost"
--include quorum_holds

return function(keys, ticket, lease)
  if not holds(keys[1], ticket) then
    return false, 'lost'
  end
  redis.call('PEXPIRE', keys[1], lease)
end
