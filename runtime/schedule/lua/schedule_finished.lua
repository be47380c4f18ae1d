-- Notes that a handler has returned.
-- KEYS: schedule    ARGV: for a first attempt its tick, or "extra" if it was triggered; "" for a retry
local now = import('clock')
local int = import('int')
local read_schedule = import('schedule_state')

return function(keys, run)
  local key = unpack(keys)
  local state = read_schedule(key)
  redis.call('HSET', key, 'finished', int(now()))
  if run == 'extra' or run ~= '' and run == state.last then
    redis.call('HDEL', key, 'busy')
  else
    redis.call('HSET', key, 'busy', state.busy == '' and '0' or state.busy)
  end
end
