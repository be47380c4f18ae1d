-- Reads a bucket for a local cache.
-- KEYS: value, changes    Replies and attaches: as map_fill.lua does
local int = import('int')
local pack = import('pack')
local watch_version = import('watch_version')

return function(keys)
  local key, changes = keys[1], keys[2]
  local value = redis.call('GET', key)
  return pack({ watch_version(changes), value and int(redis.call('PTTL', key)) or '-1' }), nil, { value }
end
