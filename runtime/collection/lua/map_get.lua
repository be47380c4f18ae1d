-- Reads entries of a map in which some may have expired.
-- KEYS: entries, expiry    ARGV: fields    Replies: the values, packed
--include pack
return function(keys, ...)
  local values, ends, stale = redis.call('HMGET', keys[1], ...), redis.call('ZMSCORE', keys[2], ...), 0
  for i = 1, #values do
    if ends[i] and tonumber(ends[i]) <= now() then
      values[i], stale = false, stale + 1
    end
  end
  if stale > 0 then
    --include map_sweep
    pcall(sweep, keys[1], keys[2], 16 + 2 * stale) -- a server that refuses writes can still be read
  end
  return pack(values)
end
