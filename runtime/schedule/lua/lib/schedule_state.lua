-- A schedule keeps one hash beside its queue. Times are in milliseconds.
--
-- definition  when it ticks, as text
-- installed   when the latest consumer with that definition started
-- seen        when a consumer with that definition last called
-- cursor      every tick up to this time has been offered or passed over
-- last        the last tick that was offered
-- finished    when a handler last returned
-- busy        when a run that holds up ticks last ended, if that is not `finished`
-- earlier     the former definitions that still have ticks to offer (see calendar.go)
-- since       with `earlier`, the time after which the ticks are those of `definition`
local now = import('clock')
local int = import('int')
local pack = import('pack')

-- Returns the fields as text, and a version that changes with all that the next tick depends on.
local function read_schedule(key)
  local names = { 'definition', 'installed', 'seen', 'cursor', 'last', 'finished', 'busy', 'earlier', 'since' }
  local state, values = {}, redis.call('HMGET', key, unpack(names))
  for i, name in ipairs(names) do
    state[name] = values[i] or ''
  end
  state.busy = state.busy == '' and state.finished or state.busy
  state.version = table.concat({ state.definition, state.cursor, state.busy, state.since }, ' ')
  return state
end

-- Returns the reply that holds now, the version, and the fields in the order above.
local function describe_schedule(s)
  return pack({ int(now()), s.version, s.definition, s.installed, s.seen, s.cursor, s.last, s.finished, s.busy, s.earlier, s.since })
end

return read_schedule, describe_schedule
