-- Makes the caller the one who loads an absent entry of a map or a bucket.
-- ARGV: field, ticket, lease
-- Refuses with: "exists " and the value, or "busy " and the milliseconds left to another's lease
--include marker
return function(keys, field, ticket, lease)
  local stored, loads = read(open(keys), field), keys[2]
  if stored then
    return false, 'exists ' .. stored
  end
  local left = parse_marker(redis.call('HGET', loads, field)) - now()
  if left > 0 then
    return false, 'busy ' .. int(left)
  end
  mark(loads, field, ticket, tonumber(lease))
  -- In a map that always has some load running, nothing else removes the markers of dead loaders.
  local sample = redis.call('HRANDFIELD', loads, '3', 'WITHVALUES')
  for i = 1, #sample, 2 do
    if parse_marker(sample[i + 1]) <= now() then
      redis.call('HDEL', loads, sample[i])
    end
  end
end
