-- Makes a hold last for its lease from now.
-- KEYS: lock, holders, waiters    ARGV: ticket, lease
-- Refuses: "lost"
--include lock_holds
--include lock_expire

return function(keys, ticket, lease)
  local how = holds(keys, ticket)
  if not how then
    return false, 'lost'
  elseif how == 'alone' then
    redis.call('PEXPIRE', keys[1], lease)
    return
  end
  local expiry = now() + lease
  local ends = int(math.max(expiry, tonumber(redis.call('HGET', keys[1], 'ends'))))
  expire(keys, ends) -- a write that a full server allows, so it allows the rest
  redis.call('HSET', keys[1], 'ends', ends)
  redis.call('ZADD', keys[2], int(expiry), ticket)
end
