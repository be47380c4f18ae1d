-- Frees a lock, whoever holds it.
-- KEYS: lock    ARGV: channel
-- Replies: "1" if it was held
--include redisson_free

return function(keys, channel)
  if redis.call('HLEN', keys[1]) > 0 then
    free(keys[1], channel)
    return '1'
  end
end
