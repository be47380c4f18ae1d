-- Removes all dead letters.
-- KEYS: messages, pending, state, leased, dead
-- Replies: how many there were
return function(keys)
  local count = redis.call('XLEN', keys[5])
  redis.call('UNLINK', keys[5])
  return int(count)
end
