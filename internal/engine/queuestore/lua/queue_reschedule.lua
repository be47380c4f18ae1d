-- Changes when a message that no consumer holds falls due. One that has started keeps its key.
-- KEYS: all of a queue's    ARGV: when, id
-- Refuses: "absent"
local now = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local pending_member = import('record')
local due_of = import('due')
local earliest, wake = import('wake')
local status = import('status')
local withdraw = import('withdraw')

return function(keys, when, id)
  local q = open_queue(keys, 'wide')
  if status(q, draft(q.messages, 'hash'), id) ~= 'pending' then
    return false, 'absent'
  end
  local first = earliest(q.pending)
  check_wide(q)
  return nil, function()
    local old, due = redis.call('HGET', q.messages, id), due_of(when)
    if not old then -- an earlier step has debounced it
      return
    end
    local record = string.sub(old, 1, 12) .. string.format('%012x', due) .. string.sub(old, 25)
    redis.call('HSET', q.messages, id, record)
    spend(24, #record)
    local _, was = withdraw(q, id, old, true)
    if was then
      local read_record = import('members')
      local file_due, file_delayed, holds_key, release_key = import('lines')
      local m, keeps_key = read_record(id, record), holds_key(q, was) and redis.call('HEXISTS', q.state, id) == 1
      if not keeps_key then
        release_key(q, was)
      end
      if due <= now() then
        return file_due(q, { m })
      elseif not keeps_key then
        file_delayed(q, { m })
      end
    end
    redis.call('ZADD', q.pending, int(due), pending_member(id, record))
    if due < first then
      wake(q)
    end
  end
end
