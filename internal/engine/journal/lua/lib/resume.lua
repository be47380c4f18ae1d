local now = import('clock')
local int = import('int')
local pending_member = import('record')
local earliest, wake = import('wake')

-- Returns a record with another due time.
local function due_at(record, due)
  return string.sub(record, 1, 12) .. string.format('%012x', due) .. string.sub(record, 25)
end

-- Makes a run that is suspended fall due now. Any other has a pass to come, or will find the news as it suspends.
local function resume(q, id)
  local record = redis.call('HGET', q.messages, id)
  local member = record and pending_member(id, record)
  if member and tonumber(redis.call('ZSCORE', q.pending, member) or 0) > now() then
    if now() < earliest(q.pending) then
      wake(q)
    end
    redis.call('HSET', q.messages, id, due_at(record, now()))
    redis.call('ZADD', q.pending, int(now()), member)
  end
end

return resume, due_at
