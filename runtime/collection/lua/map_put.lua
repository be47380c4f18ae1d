-- Writes entries of a map without a condition. It is never a step of a commit.
-- KEYS: see lib/map.lua
-- ARGV: "2", then the field and value of each entry; or "3", then the field, value and ttl of each
return function(keys, width, ...)
  local entries, loads, expiry, deadline, changes = keys[1], keys[2], keys[3], keys[4], keys[5]
  if width == '2' and not keys[6] and redis.call('EXISTS', loads, expiry, deadline, changes) == 0 then
    redis.call('HSET', entries, ...)
    return
  end

  local now = import('clock')
  local int = import('int')
  local spend = import('budget')
  local open = import('map')
  local map, args, timed = open(keys), { ... }, width == '3'
  local fields, written, ends = {}, {}, {}
  for i = 1, #args, tonumber(width) do
    local n = #fields + 1
    fields[n], written[2 * n - 1], written[2 * n] = args[i], args[i], args[i + 1]
    if timed then
      ends[2 * n - 1], ends[2 * n] = int(now() + tonumber(args[i + 2])), args[i]
    end
  end
  spend(#fields)

  redis.call('HSET', entries, unpack(written))
  if timed then
    map.timed = true
    redis.call('ZADD', expiry, unpack(ends))
  elseif map.timed then
    redis.call('ZREM', expiry, unpack(fields))
  end
  if map.loading then
    local overtake_load = import('overtake')
    for i = 1, #fields do
      overtake_load(loads, fields[i])
    end
  end
  if map.timed or map.ends_at then
    local update_expiry = import('map_expiry')
    update_expiry(map, #fields)
  end
  if map.changes then
    local announce = import('announce')
    announce(changes, entries, fields)
  end
end
