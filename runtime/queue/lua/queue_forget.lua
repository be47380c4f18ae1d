-- Frees all that is left of messages that are neither pending nor leased any more.
local function forget(keys, bounded, ...)
  redis.call('HDEL', keys[1], ...)
  if redis.call('EXISTS', keys[1]) == 0 then
    redis.call('DEL', keys[3])
  else
    redis.call('HDEL', keys[3], ...)
  end
  if bounded == '1' then
    redis.pcall('PUBLISH', keys[1] .. '/room', '')
  end
end
