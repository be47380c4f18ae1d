-- Makes a hold last for its lease from now.
-- KEYS: lock    ARGV: owner, lease
-- Refuses: "lost"
--include redisson_extend

return function(keys, owner, lease)
  if redis.call('HEXISTS', keys[1], owner) == 0 then
    return false, 'lost'
  end
  extend(keys[1], lease)
end
