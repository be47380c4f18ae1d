-- Writes entries of a map without a condition. It is never a step of Atomic.
-- KEYS: see map.lua
-- ARGV: "2", then the field and value of each entry; or "3", then the field, value and ttl of each
return function(keys, width, ...)
  if width == '2' and redis.call('EXISTS', keys[2], keys[3], keys[4]) == 0 then
    redis.call('HSET', keys[1], ...)
    return
  end

  --include map
  local map, args, timed = open(keys), { ... }, width == '3'
  local entries, index = {}, {}
  for i = 1, #args, tonumber(width) do
    table.insert(entries, args[i])
    table.insert(entries, args[i + 1])
    if timed then
      table.insert(index, int(now() + tonumber(args[i + 2])))
    end
    table.insert(index, args[i])
  end
  redis.call('HSET', keys[1], unpack(entries))
  map.timed = map.timed or timed
  if map.timed then
    redis.call(timed and 'ZADD' or 'ZREM', keys[3], unpack(index))
  end
  for i = 1, map.loading and #entries or 0, 2 do
    unmark(keys[2], entries[i])
  end
  if map.timed or map.deadline then
    settle(map, #entries / 2)
  end
end
