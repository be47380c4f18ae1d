-- Describes a lock without changing it.
-- KEYS: lock
-- Replies: owner, count and lease left, or nothing if it is free
--include pack

return function(keys)
  local found = redis.call('HSCAN', keys[1], '0')[2] -- not HGETALL: the key may be anybody's hash
  if found[1] then
    return pack({ found[1], found[2], int(math.max(redis.call('PTTL', keys[1]), 0)) })
  end
end
