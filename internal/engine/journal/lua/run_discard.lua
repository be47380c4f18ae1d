-- Deletes the dead letter of a run, and its journal.
-- KEYS: a queue's, up to dead, then the journal    ARGV: id, the letter's entry
-- Refuses: "absent"
return function(keys, id, entry)
  local messages, _, _, _, dead, journal = unpack(keys)
  -- A message that was not added by Start dies without a journal of its own.
  local is_dead = redis.call('HEXISTS', messages, id) + redis.call('HEXISTS', journal, 'o') == 0
  if redis.call('XDEL', dead, entry) == 0 then
    return false, 'absent'
  end
  if redis.call('XLEN', dead) == 0 then
    redis.call('DEL', dead)
  end
  if is_dead then
    redis.call('UNLINK', journal)
  end
end
