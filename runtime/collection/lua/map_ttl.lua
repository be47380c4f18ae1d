-- Tells when an entry of a map ends, by its own expiry or by the map's.
-- KEYS: entries, expiry    ARGV: field    Replies: as PTTL does
return function(keys, field)
  if redis.call('HEXISTS', keys[1], field) == 0 then
    return '-2'
  end
  local left, ends = redis.call('PTTL', keys[1]), redis.call('ZSCORE', keys[2], field)
  if ends then
    local own = tonumber(ends) - now()
    if own <= 0 then
      return '-2'
    elseif left < 0 or own < left then
      left = own
    end
  end
  return int(left)
end
