-- Removes a message that no consumer holds.
-- KEYS: messages, pending, state    ARGV: 1 if the queue has a capacity, id
-- Refuses: "absent"
--include queue_record
--include queue_waiting
--include queue_forget

return function(keys, bounded, id)
  local planned = draft(keys[1], 'hash')
  draft(keys[2], 'zset')
  if status(keys[1], keys[3], planned, id) ~= 'pending' then
    return false, 'absent'
  end
  planned[id], planned[1] = false, (planned[1] or 0) - 1
  return nil, function()
    redis.call('ZREM', keys[2], member_of(id, redis.call('HGET', keys[1], id)))
    forget(keys, bounded, id)
  end
end
