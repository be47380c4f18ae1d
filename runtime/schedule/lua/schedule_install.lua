-- Replaces the definition.
-- KEYS: schedule
-- ARGV: the version that the caller read, definition, when the consumer started, since, earlier
-- Refuses: "changed"
local now = import('clock')
local int = import('int')
local read_schedule = import('schedule_state')

return function(keys, version, definition, started, since, earlier)
  local key = unpack(keys)
  if read_schedule(key).version ~= version then
    return false, 'changed'
  end
  redis.call('HSET', key, 'definition', definition, 'installed', started, 'seen', int(now()))
  if earlier == '' then
    redis.call('HSET', key, 'cursor', since)
    redis.call('HDEL', key, 'earlier', 'since')
  else
    redis.call('HSET', key, 'earlier', earlier, 'since', since)
  end
end
