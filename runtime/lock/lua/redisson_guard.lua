-- Lets a write through only while an owner holds the lock.
-- KEYS: lock    ARGV: owner
-- Refuses: "lost"
return function(keys, owner)
  if redis.call('HEXISTS', keys[1], owner) == 0 then
    return false, 'lost'
  end
end
