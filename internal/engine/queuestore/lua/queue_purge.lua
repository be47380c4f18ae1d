-- Removes all dead letters.
-- KEYS: dead
-- Replies: how many there were
local int = import('int')

return function(keys)
  local dead = unpack(keys)
  local count = redis.call('XLEN', dead)
  redis.call('UNLINK', dead)
  return int(count)
end
