-- Notes that a consumer is alive, if its definition is the installed one.
-- KEYS: schedule    ARGV: definition, when the consumer started (0: now)
-- Replies: as describe_schedule does
local now = import('clock')
local int = import('int')
local read_schedule, describe_schedule = import('schedule_state')

return function(keys, definition, started)
  local key = unpack(keys)
  local state = read_schedule(key)
  if state.definition == definition then
    local installed = math.max(tonumber(state.installed) or 0, started == '0' and now() or tonumber(started))
    redis.call('HSET', key, 'installed', int(installed), 'seen', int(now()))
  end
  return describe_schedule(state)
end
