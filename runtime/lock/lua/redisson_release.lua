-- Ends one hold. Only the client knows for certain which is the owner's last.
-- KEYS: lock    ARGV: owner, [channel, for the last hold]
-- Refuses: "lost"
--include redisson_free

return function(keys, owner, channel)
  local count = redis.call('HGET', keys[1], owner)
  if not count then
    return false, 'lost'
  elseif channel then
    free(keys[1], channel)
  elseif count ~= '1' then
    redis.call('HINCRBY', keys[1], owner, '-1')
  end
end
