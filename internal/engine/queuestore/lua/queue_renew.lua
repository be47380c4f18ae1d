-- Makes a message's lease last from now, unless it lasts longer already.
-- KEYS: a queue's, up to leased    ARGV: ticket, id, lease
-- Replies: "aborted" if it has been
-- Refuses: "lost"
local now = import('clock')
local int = import('int')
local standing = import('state')

return function(keys, ticket, id, term)
  local _, _, state, leased = unpack(keys)
  local now_is = standing(redis.call('HGET', state, id), ticket)
  if now_is == 'lost' then
    return false, now_is
  end
  redis.call('PERSIST', leased) -- a write that a full server allows, so it allows the rest
  redis.call('ZADD', leased, 'GT', int(now() + term), id)
  return now_is == 'aborted' and now_is or nil
end
