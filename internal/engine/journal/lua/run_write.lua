-- Writes a checkpoint, if the claim still has the run.
-- KEYS: the queue's state, journal
-- ARGV: ticket, id, "forward" to refuse once the run is stopping or "timed" for the time or "", by how many entries
--       the journal grows, then a verb, a field and a value for each change. The verbs are "set", "first" (set unless
--       it is there), "count" (set without the time) and "drop".
-- Replies: "!" if the run was stopping, then the time if it was asked for
-- Refuses: "lost", "stopping"
local now = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')
local standing = import('state')

return function(keys, ticket, id, mode, growth, ...)
  local state, journal = unpack(keys)
  draft(journal, 'hash')
  if standing(redis.call('HGET', state, id), ticket) ~= 'held' then
    return false, 'lost'
  end
  local stopping, changes, time = redis.call('HEXISTS', journal, 'x') == 1, { ... }, int(now())
  if stopping and mode == 'forward' then
    return false, 'stopping'
  end
  return (stopping and '!' or '') .. (mode == 'timed' and time or ''), function()
    for i = 1, #changes, 3 do
      local verb, field, value = unpack(changes, i, i + 2)
      if verb == 'drop' then
        redis.call('HDEL', journal, field)
      else
        redis.call(verb == 'first' and 'HSETNX' or 'HSET', journal, field, verb == 'count' and value or time .. ' ' .. value)
      end
      spend(1, #value)
    end
    if growth ~= '0' then
      redis.call('HINCRBY', journal, 'c', growth)
    end
  end
end
