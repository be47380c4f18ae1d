-- Ends a lease without an ack.
-- KEYS: messages, pending, state, leased, dead
-- ARGV: 1 if the queue has a capacity, claim, id, the state to leave, then "" (back to its
--       place), "+DELAY" or "dead", the reason, [length of the envelope's head, its new head]
-- Refuses: "lost"
--include queue_unlease

return function(keys, bounded, claim, id, attempts, fate, reason, head_length, head)
  if redis.call('HGET', keys[3], id) ~= claim then
    return false, 'lost'
  end
  local record, first = redis.call('HGET', keys[1], id) or string.rep('0', 24), first_due(keys[2])
  redis.call('ZCARD', keys[4])
  if head then
    record = string.sub(record, 1, 24) .. head .. string.sub(record, 25 + head_length)
  end
  if fate == 'dead' then
    bury(keys, bounded, id, record, attempts, reason)
    return
  end
  if head then
    redis.call('HSET', keys[1], id, record)
  end
  wake(keys[1], put_back(keys, id, record, attempts, fate ~= '' and due_of(fate)), first)
end
