-- How a map keeps its entries. bucket.lua offers the same open, read and stage.
-- KEYS: entries, loads, expiry, deadline
--include unmark

-- Returns the state of the map, which the steps of one Atomic share. `values` and `ends` hold the
-- entries that they have read or staged.
local function open(keys)
  local map = draft(keys[1], 'hash')
  if not map.keys then
    map.keys, map.values, map.ends = keys, {}, {}
    if redis.call('EXISTS', keys[2], keys[3], keys[4]) > 0 then
      map.loading = redis.call('HLEN', keys[2]) > 0
      map.timed = redis.call('ZCARD', keys[3]) > 0
      map.deadline = redis.call('GET', keys[4])
      -- An index that has outlived its entries would make new ones look timed.
      if redis.call('HLEN', keys[1]) == 0 and map.timed then
        redis.call('UNLINK', keys[3])
      end
    end
  end
  return map
end

-- Returns the value of an entry, or false if it is absent or has expired.
local function read(map, field)
  if map.values[field] == nil and not map.cleared then
    local value = redis.call('HGET', map.keys[1], field)
    local ends = value and map.timed and redis.call('ZSCORE', map.keys[3], field)
    if ends and tonumber(ends) <= now() then
      value = false
    end
    map.values[field], map.ends[field] = value, ends
  end
  return map.values[field] or false
end

-- Follows every write to a map in which something expires. It drops more expired entries than the
-- write can have added, and has Redis drop the keys when the map or the last of its entries ends.
local function settle(map, written)
  --include map_sweep
  local keys, ends = map.keys, map.deadline
  if map.timed then
    sweep(keys[1], keys[3], 16 + 2 * written)
    local last = redis.call('ZCARD', keys[3]) == redis.call('HLEN', keys[1])
      and redis.call('ZRANGE', keys[3], '-1', '-1', 'WITHSCORES')[2]
    if last and not (ends and tonumber(ends) < tonumber(last)) then
      ends = int(tonumber(last))
    end
  end
  if map.deadline then
    redis.call('SET', keys[4], map.deadline, 'PXAT', map.deadline)
  end
  -- A time that has passed deletes at once. The entries go last, so that they never lack their index.
  if ends then
    redis.call('PEXPIREAT', keys[3], ends)
    redis.call('PEXPIREAT', keys[1], ends)
  else
    redis.call('PERSIST', keys[3])
    redis.call('PERSIST', keys[1])
  end
end

-- Returns the commit that gives an entry a value, or deletes it for false. The ttl is in
-- milliseconds, '0' for none, or nil to keep that of the entry that was read.
local function stage(map, field, value, ttl)
  local ends = map.ends[field]
  if ttl then
    ends = ttl ~= '0' and int(now() + tonumber(ttl))
  end
  map.values[field], map.ends[field], map.timed = value, ends, map.timed or ends
  return function()
    local keys = map.keys
    if value then
      redis.call('HSET', keys[1], field, value)
    else
      redis.call('HDEL', keys[1], field)
    end
    if ends then
      redis.call('ZADD', keys[3], ends, field)
    elseif map.timed then
      redis.call('ZREM', keys[3], field)
    end
    if map.loading then
      unmark(keys[2], field)
    end
    if map.timed or map.deadline then
      settle(map, 1)
    end
  end
end
