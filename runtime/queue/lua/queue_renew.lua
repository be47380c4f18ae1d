-- Makes a message's lease last from now.
-- KEYS: messages, pending, state, leased    ARGV: claim, id, lease
-- Refuses: "lost"
return function(keys, claim, id, lease)
  if redis.call('HGET', keys[3], id) ~= claim then
    return false, 'lost'
  end
  redis.call('PERSIST', keys[4]) -- a write that a full server allows, so it allows the rest
  redis.call('ZADD', keys[4], int(now() + lease), id)
end
