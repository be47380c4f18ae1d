-- Adds the jobs of a workflow's step in order, as far as there is room, and leaves out those that were added before.
-- A job is in the queue, then among the replies, then in their records. The caller's deadline comes before such
-- a record can have expired.
-- KEYS: all of a queue's, then the records of its replies    ARGV: deadline, capacity or 0, then items for lib/store.lua
-- Replies: how many of the jobs are in the queue or have been
-- Refuses: "late"
local now = import('clock')
local int = import('int')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local get_record = import('records')
local earliest = import('wake')
local store = import('store')

return function(keys, deadline, capacity, ...)
  if now() > tonumber(deadline) then
    return false, 'late'
  end
  local q, passed, given = open_queue(keys, 'wide'), { records = keys[#keys] }, { ... }
  local room = capacity == '0' and math.huge or capacity - redis.call('HLEN', q.messages)
  local items, count = {}, 0
  for i = 1, #given, 2 do
    local id = given[i]
    if redis.call('HEXISTS', q.messages, id) + redis.call('HEXISTS', q.replies, id) == 0 and not get_record(passed, 'd' .. id) then
      local n = #items
      if n / 2 >= room then
        break
      end
      items[n + 1], items[n + 2] = id, given[i + 1]
    end
    count = count + 1
    spend(11, #given[i + 1])
  end
  if items[1] then
    q.first_due = earliest(q.pending)
    redis.call('ZCARD', q.replies_pending)
    redis.call('HLEN', q.replies_state)
    check_wide(q)
    store({ q }, now(), items)
  end
  return int(count)
end
