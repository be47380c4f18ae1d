-- Guards a write that is made under a message's key.
-- KEYS: state    ARGV: ticket, id
-- Refuses: "lost"
local standing = import('state')

return function(keys, ticket, id)
  if standing(redis.call('HGET', keys[1], id), ticket) == 'lost' then
    return false, 'lost'
  end
end
