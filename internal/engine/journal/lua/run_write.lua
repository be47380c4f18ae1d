-- Writes a checkpoint, if the claim still has the run.
-- KEYS: the queue's state, journal
-- ARGV: ticket, id, "forward" to refuse once the run is stopping or "timed" for the time or "", by how many entries
--       the journal grows, then a verb, a field and a value for each change. The verbs are "set", "stop" (set unless
--       the run is stopping), "count" (set without the time) and "drop".
-- Replies: "!" if the run was stopping, then the time if it was asked for
-- Refuses: "lost", "stopping"
local now = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')
local standing = import('state')

local time -- the same for the whole run of the script

return function(keys, ticket, id, mode, growth, ...)
  local state, journal = keys[1], keys[2]
  local planned = draft(journal, 'hash')
  if standing(redis.call('HGET', state, id), ticket) ~= 'held' then
    return false, 'lost'
  end
  local stopping, count = unpack(redis.call('HMGET', journal, 'x', 'c'))
  if stopping and mode == 'forward' then
    return false, 'stopping'
  end
  time = time or int(now())
  local changes = { ... }
  return (stopping and '!' or '') .. (mode == 'timed' and time or ''), function()
    local fields = { 'c', int((count or 0) + growth + (planned.growth or 0)) } -- with the signals of its commit
    for i = 1, #changes, 3 do
      local verb, field, value, n = changes[i], changes[i + 1], changes[i + 2], #fields
      if verb == 'drop' then
        redis.call('HDEL', journal, field)
      elseif verb ~= 'stop' or not stopping then
        fields[n + 1], fields[n + 2] = field, verb == 'count' and value or time .. ' ' .. value
      end
    end
    redis.call('HSET', journal, unpack(fields))
    spend(#changes / 3, #(changes[#changes] or ''))
  end
end
