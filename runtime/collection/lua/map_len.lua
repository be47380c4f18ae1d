-- Counts the entries of a map that have not expired.
-- KEYS: entries, expiry    Replies: the count
return function(keys)
  local expired = redis.call('ZCOUNT', keys[2], '-inf', int(now()))
  return int(math.max(redis.call('HLEN', keys[1]) - expired, 0))
end
