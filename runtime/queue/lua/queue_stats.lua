-- Counts a queue's messages. One whose lease has expired is ready: the next claim will find it.
-- KEYS: messages, pending, state, leased, dead
-- Replies: ready, delayed, leased, dead, milliseconds for which the first has been ready
--include pack
--include queue_record

return function(keys)
  local millis = now()
  local due = redis.call('ZCOUNT', keys[2], '-inf', int(millis))
  local expired = redis.call('ZCOUNT', keys[4], '-inf', '(' .. int(millis))
  return pack({
    int(due + expired),
    int(redis.call('ZCARD', keys[2]) - due),
    int(redis.call('ZCARD', keys[4]) - expired),
    int(redis.call('XLEN', keys[5])),
    int(math.max(millis - math.min(first_due(keys[2]), first_due(keys[4])), 0)),
  })
end
