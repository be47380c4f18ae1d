local now = import('clock')
local int = import('int')
local spend = import('budget')
local read_batch = import('batch_state')
local save_batch = import('batches')

local month = 30 * 24 * 3600 * 1000

-- Aborts batches that nobody has sealed, and that have had no member in the queue since a time. It looks at a few
-- of the open ones, and the clock picks which.
local function abort_abandoned(q, since)
  local open = redis.call('ZCOUNT', q.batch_index, '-inf', '(0')
  local first = open > 16 and now() % open or 0
  for _, entry in ipairs(open > 0 and redis.call('ZRANGE', q.batch_index, int(first), int(math.min(first + 16, open) - 1)) or {}) do
    local b = read_batch(q, string.match(entry, ' (.*)'))
    if b and not b.sealed and b.done + b.dead + b.aborted >= b.total and (b.idle_since or 0) <= since then
      b.sealed, b.was_aborted = b.idle_since ~= nil, b.idle_since ~= nil -- without that time, saving it gives it one
      save_batch(q, b)
    end
    spend(2)
  end
end

-- Drops statuses of ended batches that have been ready since a time, and reports whether there may be more.
local function drop_unread(q, since)
  local members, ids = redis.call('ZRANGEBYSCORE', q.ended_pending, '-inf', int(since), 'LIMIT', '0', '500'), {}
  for i, member in ipairs(members) do
    ids[i] = string.sub(member, 14)
  end
  if ids[1] then
    redis.call('ZREM', q.ended_pending, unpack(members))
    redis.call('HDEL', q.ended, unpack(ids))
    redis.call('HDEL', q.ended_state, unpack(ids))
    if redis.call('EXISTS', q.ended) == 0 then
      redis.call('DEL', q.ended_state)
    end
    spend(2 * #ids)
  end
  return #ids == 500
end

-- Frees what batches have left that nobody has wanted for a month, or for `keep` if that is longer. Reports
-- whether there may be more.
local function sweep_abandoned(q, keep)
  local since = now() - math.max(month, keep)
  abort_abandoned(q, since)
  return drop_unread(q, since)
end

return sweep_abandoned
