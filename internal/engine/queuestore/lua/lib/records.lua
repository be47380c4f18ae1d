local now = import('clock')
local int = import('int')
local spend = import('budget')

-- Records are fields that expire. Each starts with its deadline, as 12 hex digits, and `q.expiry` ranks
-- them by it. The first letter of a field says what it is for; see docs/internals/format.md.

-- Returns a record's value and deadline, or nothing from its deadline on.
local function get_record(q, field)
  local stored = redis.call('HGET', q.records, field)
  local deadline = stored and tonumber(string.sub(stored, 1, 12), 16)
  if deadline and deadline > now() then
    return string.sub(stored, 13), deadline
  end
end

local function drop_records(q, fields)
  redis.call('HDEL', q.records, unpack(fields))
  redis.call('ZREM', q.expiry, unpack(fields))
end

-- Frees up to `most` records that have expired, and reports whether there may be more.
local function sweep_records(q, most)
  local fields = redis.call('ZRANGEBYSCORE', q.expiry, '-inf', int(now()), 'LIMIT', '0', int(most))
  if fields[1] then
    drop_records(q, fields)
    spend(#fields)
  end
  return #fields == most
end

-- Writes a list of { field, value, deadline }. It frees more than it adds, if that many have expired,
-- and has both keys expire with the last record.
local function put_records(q, list)
  local values, deadlines = {}, {}
  for i, record in ipairs(list) do
    local field, value, deadline = unpack(record)
    values[2 * i - 1], values[2 * i] = field, string.format('%012x', deadline) .. value
    deadlines[2 * i - 1], deadlines[2 * i] = int(deadline), field
  end
  redis.call('HSET', q.records, unpack(values))
  redis.call('ZADD', q.expiry, unpack(deadlines))
  sweep_records(q, #list + 16)
  local last = redis.call('ZRANGE', q.expiry, '-1', '-1', 'WITHSCORES')[2]
  if last then
    redis.call('PEXPIREAT', q.records, int(tonumber(last)))
    redis.call('PEXPIREAT', q.expiry, int(tonumber(last)))
  end
end

return get_record, put_records, drop_records, sweep_records
