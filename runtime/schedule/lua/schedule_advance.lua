-- Moves the cursor to a tick, in the commit that offers it or passes over it.
-- KEYS: schedule    ARGV: the version that the caller read, the tick, 1 if it is offered
-- Refuses: "changed" (the version has, or the tick is not due)
local now = import('clock')
local read_schedule = import('schedule_state')

return function(keys, version, tick, offered)
  local key = unpack(keys)
  local state = read_schedule(key)
  if state.version ~= version or tonumber(tick) > now() then
    return false, 'changed'
  end
  return nil, function()
    redis.call('HSET', key, 'cursor', tick)
    if offered == '1' then
      redis.call('HSET', key, 'last', tick)
    end
    if state.since ~= '' and tonumber(tick) >= tonumber(state.since) then
      redis.call('HDEL', key, 'earlier', 'since')
    end
  end
end
