-- How a map keeps its entries. bucket.lua offers the same three functions.
-- KEYS: entries, loads, expiry, deadline, changes, and changes again from a writer that has a local cache
local now = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')

-- Returns the state of the map, which the steps of one commit share. `values` and `ends` hold the
-- entries that they have read or staged. A map that is about to be cleared can stay `unread`.
local function open(keys, unread)
  local entries, loads, expiry, deadline, changes = keys[1], keys[2], keys[3], keys[4], keys[5]
  local map = draft(entries, 'hash')
  if map.entries then
    return map
  end
  map.entries, map.loads, map.expiry, map.deadline = entries, loads, expiry, deadline
  map.values, map.ends = {}, {}
  local extras = redis.call('EXISTS', loads, expiry, deadline, changes)
  local watched = extras > 0 and redis.call('EXISTS', changes) or 0
  map.changes = watched == 1 and changes or keys[6]
  if not unread and extras > watched then
    map.loading = redis.call('HLEN', loads) > 0
    map.timed = redis.call('ZCARD', expiry) > 0
    map.ends_at = redis.call('GET', deadline)
    -- An index that has outlived its entries would make new ones look timed.
    if redis.call('HLEN', entries) == 0 and map.timed then
      redis.call('UNLINK', expiry)
    end
    spend(4)
  end
  return map
end

-- Returns the value of an entry, or false if it is absent or has expired.
local function read(map, field)
  if map.values[field] == nil and not map.cleared then
    local value = redis.call('HGET', map.entries, field)
    spend(1, value and #value)
    local ends = value and map.timed and redis.call('ZSCORE', map.expiry, field)
    if ends and tonumber(ends) <= now() then
      value = false
    end
    map.values[field], map.ends[field] = value, ends
  end
  return map.values[field] or false
end

-- Returns the write that gives an entry a value, or deletes it for false. The ttl is in
-- milliseconds, '0' for none, or nil to keep that of the entry that was read.
local function stage(map, field, value, ttl)
  local ends = map.ends[field]
  if ttl then
    ends = ttl ~= '0' and int(now() + tonumber(ttl))
  end
  map.values[field], map.ends[field], map.timed = value, ends, map.timed or ends
  return function()
    if value then
      redis.call('HSET', map.entries, field, value)
    else
      redis.call('HDEL', map.entries, field)
    end
    if ends then
      redis.call('ZADD', map.expiry, ends, field)
    elseif map.timed then
      redis.call('ZREM', map.expiry, field)
    end
    if map.loading then
      local overtake_load = import('overtake')
      overtake_load(map.loads, field)
    end
    if map.timed or map.ends_at then
      local update_expiry = import('map_expiry')
      update_expiry(map, 1)
    end
    if map.changes then
      local announce = import('announce')
      announce(map.changes, map.entries, { field })
    end
  end
end

return open, read, stage
