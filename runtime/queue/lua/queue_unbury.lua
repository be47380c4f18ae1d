-- Removes a dead letter, and offers it afresh if asked to.
-- KEYS: messages, pending, state, leased, dead    ARGV: its entry in the stream, 1 to requeue it
-- Refuses: "absent", "duplicate" (its id is in use again)
--include queue_store

return function(keys, entry, requeue)
  local found = redis.call('XRANGE', keys[5], entry, entry)[1]
  if not found then
    return false, 'absent'
  end
  if requeue == '1' then
    local id, envelope = found[2][2], found[2][8]
    if redis.call('HEXISTS', keys[1], id) == 1 then
      return false, 'duplicate'
    end
    store(keys[1], keys[2], keys[3], now(), first_due(keys[2]), { id, envelope })
  end
  redis.call('XDEL', keys[5], entry)
  if redis.call('XLEN', keys[5]) == 0 then
    redis.call('DEL', keys[5])
  end
end
