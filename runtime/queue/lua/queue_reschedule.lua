-- Changes when a message that no consumer holds falls due.
-- KEYS: messages, pending, state    ARGV: when, id
-- Refuses: "absent"
--include queue_record
--include queue_waiting

return function(keys, when, id)
  if status(keys[1], keys[3], draft(keys[1], 'hash'), id) ~= 'pending' then
    return false, 'absent'
  end
  local first = first_due(keys[2])
  return nil, function()
    local record, due = redis.call('HGET', keys[1], id), due_of(when)
    redis.call('HSET', keys[1], id, string.sub(record, 1, 12) .. string.format('%012x', due) .. string.sub(record, 25))
    redis.call('ZADD', keys[2], int(due), member_of(id, record))
    wake(keys[1], due, first)
  end
end
