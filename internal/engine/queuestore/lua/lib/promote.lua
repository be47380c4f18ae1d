local spend = import('budget')
local mask_of = import('record')
local due_messages = import('due_messages')

local most = 256

-- Files the scheduled messages that have fallen due in the pending set. Returns the ids of messages that
-- could start but lack some of the labels of `mask`, whether one of them was due by the time `since`, and
-- whether there may be more to file. Last comes the position of the first such message in the pending set.
local function promote(q, mask, since)
  local members, ids, records = due_messages(q, most, 1048576)
  local due, unlabelled, overdue, first = {}, {}, false, nil
  q.woken = true -- the other consumers know when these fall due
  for i, id in ipairs(ids) do
    local own = records[i] and mask_of(records[i]) or 0
    if not records[i] and mask > 0 then
      redis.call('ZREM', q.pending, members[i])
    elseif own < mask then
      unlabelled[#unlabelled + 1], first = id, first or string.sub(records[i], 13, 24) .. string.sub(records[i], 1, 12)
      overdue = overdue or tonumber(string.sub(records[i], 13, 24), 16) <= since
    elseif own > 0 then
      due[#due + 1] = i
    end
  end
  if due[1] then
    local read_record = import('members')
    local file_due = import('lines')
    local list = {}
    for n, i in ipairs(due) do
      list[n], due[n] = read_record(ids[i], records[i]), members[i]
      spend(6, #records[i])
    end
    redis.call('ZREM', q.pending, unpack(due))
    file_due(q, list)
  end
  if mask > 1 and not unlabelled[1] then
    for _, member in ipairs(redis.call('ZRANGEBYLEX', q.lines, '[r', '(r' .. mask, 'LIMIT', '0', most)) do
      local read_ready = import('members')
      local id, position = read_ready(member)
      if redis.call('HEXISTS', q.messages, id) == 1 then
        unlabelled[#unlabelled + 1], overdue = id, overdue or tonumber(string.sub(position, 1, 12), 16) <= since
      end
    end
  end
  return unlabelled, overdue or #unlabelled == most, due[1] and (#members == most or #ids < #members), first
end

return promote
