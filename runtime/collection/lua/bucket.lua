-- How a bucket keeps its one entry, whose field is ''. See map.lua for the contracts.
-- KEYS: value, loads
--include unmark

local function open(keys)
  local bucket = draft(keys[1], 'string')
  if not bucket.keys then
    redis.call('STRLEN', keys[1]) -- SET would replace a key of another type
    bucket.keys, bucket.loading = keys, redis.call('HLEN', keys[2]) > 0
  end
  return bucket
end

local function read(bucket)
  if bucket.value == nil then
    bucket.value = redis.call('GET', bucket.keys[1])
  end
  return bucket.value
end

local function stage(bucket, field, value, ttl)
  bucket.value = value
  return function()
    local key = bucket.keys[1]
    if not value then
      redis.call('UNLINK', key)
    elseif not ttl then
      redis.call('SET', key, value, 'KEEPTTL')
    elseif ttl == '0' then
      redis.call('SET', key, value)
    else
      redis.call('SET', key, value, 'PX', ttl)
    end
    if bucket.loading then
      unmark(bucket.keys[2], field)
    end
  end
end
