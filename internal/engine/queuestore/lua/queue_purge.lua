-- Removes all dead letters.
-- KEYS: all of a queue's
-- Replies: how many there were, or "more" if it has to be called again
local int = import('int')
local open_queue = import('keys')

return function(keys)
  local q = open_queue(keys, 'wide')
  local count = redis.call('XLEN', q.dead)
  local newest = redis.call('ZRANGEBYLEX', q.lines, '[d', '(e', 'LIMIT', '0', '2000') -- see lib/debounced.lua
  if newest[1] then
    redis.call('ZREM', q.lines, unpack(newest))
  end
  if newest[2000] then
    return 'more'
  end
  redis.call('UNLINK', q.dead)
  return int(count)
end
