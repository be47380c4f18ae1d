-- Reads entries of a map for a local cache, as many as fit a page.
-- KEYS: entries, expiry, changes    ARGV: fields
-- Replies: the version, then each entry's milliseconds left or -1, packed    Attaches: the values
local int = import('int')
local pack = import('pack')
local read_entries = import('map_read')
local time_left = import('map_time_left')
local watch_version = import('watch_version')

return function(keys, ...)
  local entries, expiry, changes = keys[1], keys[2], keys[3]
  local map_left = redis.call('PTTL', entries)
  local values, ends = read_entries(entries, expiry, { ... })
  local reply = { watch_version(changes) }
  for i = 1, #values do
    reply[i + 1] = values[i] and int(time_left(map_left, ends[i])) or '-1'
  end
  return pack(reply), nil, values
end
