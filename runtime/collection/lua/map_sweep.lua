-- Removes up to `limit` expired entries of a map.
local function sweep(entries, expiry, limit)
  local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', int(now()), 'LIMIT', '0', int(limit))
  if #expired > 0 then
    redis.call('HDEL', entries, unpack(expired))
    redis.call('ZREM', expiry, unpack(expired))
  end
end
