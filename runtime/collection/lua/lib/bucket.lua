-- How a bucket keeps its one entry, whose field is ''. map.lua has the contracts of these functions.
-- KEYS: value, loads, changes, and changes again from a writer that has a local cache
local draft = import('draft')
local spend = import('budget')

local function open(keys)
  local key, loads, changes = keys[1], keys[2], keys[3]
  local bucket = draft(key, 'string')
  if not bucket.key then
    redis.call('STRLEN', key) -- SET would replace a key of another type
    local extras = redis.call('EXISTS', loads, changes) > 0
    bucket.key, bucket.loads = key, loads
    bucket.loading = extras and redis.call('HLEN', loads) > 0
    bucket.changes = keys[4] or extras and redis.call('EXISTS', changes) == 1 and changes
  end
  return bucket
end

local function read(bucket)
  if bucket.value == nil then
    bucket.value = redis.call('GET', bucket.key)
    spend(1, bucket.value and #bucket.value)
  end
  return bucket.value
end

local function stage(bucket, field, value, ttl)
  bucket.value = value
  return function()
    if not value then
      redis.call('UNLINK', bucket.key)
    elseif not ttl then
      redis.call('SET', bucket.key, value, 'KEEPTTL')
    elseif ttl == '0' then
      redis.call('SET', bucket.key, value)
    else
      redis.call('SET', bucket.key, value, 'PX', ttl)
    end
    if bucket.loading then
      local overtake_load = import('overtake')
      overtake_load(bucket.loads, field)
    end
    if bucket.changes then
      local announce = import('announce')
      announce(bucket.changes, bucket.key, { field })
    end
  end
end

return open, read, stage
