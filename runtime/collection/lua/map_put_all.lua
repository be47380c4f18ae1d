-- Writes entries of a map.
-- KEYS: see map.lua    ARGV: for each entry its field, ttl and value
--include map
return function(keys, ...)
  local map, args = open(keys), { ... }
  local entries, timed, lasting = {}, {}, {}
  for i = 1, #args, 3 do
    local field, ttl = args[i], args[i + 1]
    table.insert(entries, field)
    table.insert(entries, args[i + 2])
    if ttl == '0' then
      table.insert(lasting, field)
    else
      table.insert(timed, int(now() + tonumber(ttl)))
      table.insert(timed, field)
    end
  end
  redis.call('HSET', keys[1], unpack(entries))
  if map.timed and #lasting > 0 then
    redis.call('ZREM', keys[3], unpack(lasting))
  end
  if #timed > 0 then
    map.timed = true
    redis.call('ZADD', keys[3], unpack(timed))
  end
  for i = 1, map.loading and #entries or 0, 2 do
    unmark(keys[2], entries[i])
  end
  if map.timed or map.deadline then
    settle(map, #entries / 2)
  end
end
