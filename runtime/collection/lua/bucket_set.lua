-- Stores the value of a bucket without a condition. It is never a step of a commit.
-- KEYS: see lib/bucket.lua    ARGV: value, and its ttl if it has one
local overtake_load = import('overtake')

return function(keys, value, ttl)
  local key, loads, changes = keys[1], keys[2], keys[3]
  local extras = redis.call('EXISTS', loads, changes) > 0
  if extras then
    overtake_load(loads, '')
  end
  local old -- asking for it makes SET refuse a key of another type
  if ttl then
    old = redis.call('SET', key, value, 'PX', ttl, 'GET')
  else
    old = redis.call('SET', key, value, 'GET')
  end
  if old and #old > #value then
    local spend = import('budget')
    spend(0, #old)
  end
  if keys[4] or extras and redis.call('EXISTS', changes) == 1 then
    local announce = import('announce')
    announce(changes, key, { '' })
  end
end
