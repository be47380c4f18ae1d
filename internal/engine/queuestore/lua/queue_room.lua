-- Takes, renews or leaves a place in the line of producers that wait for room. See lib/producers.lua.
-- KEYS: messages, producers, their lapses    ARGV: place, capacity, for how long to keep the place or 0 to leave
-- Replies: "turn" if there is room for it now
local now = import('clock')
local int = import('int')
local leave_line, room_left = import('producers')

return function(keys, place, capacity, term)
  local messages, line, lapses = unpack(keys)
  local room = capacity - redis.call('HLEN', messages)
  redis.call('HLEN', lapses)
  if term == '0' then
    leave_line(line, lapses, place)
    redis.pcall('PUBLISH', messages .. '/room', '')
    return
  end
  if not redis.call('ZSCORE', line, place) then
    local last = redis.call('ZRANGE', line, '-1', '-1', 'WITHSCORES')[2]
    redis.call('ZADD', line, last and int(last + 1) or '1', place)
  end
  redis.call('HSET', lapses, place, int(now() + term))
  redis.call('PEXPIRE', line, term)
  redis.call('PEXPIRE', lapses, term)
  return room_left(line, lapses, room, place) >= tonumber(string.match(place, '%d+')) and 'turn' or nil
end
