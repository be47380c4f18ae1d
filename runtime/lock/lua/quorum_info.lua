-- Describes this server's vote without changing it.
-- KEYS: lock
-- Replies: "MILLISECONDS TICKET SINCE PID HOST", or nothing if it is free
return function(keys)
  local vote = redis.call('GET', keys[1])
  return vote and int(redis.call('PTTL', keys[1])) .. ' ' .. vote or nil
end
