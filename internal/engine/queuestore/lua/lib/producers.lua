local now = import('clock')

-- Producers that wait for room stand in a line: a sorted set of places "COUNT TICKET" by arrival, where COUNT is
-- how many messages that producer has. A hash holds the time at which each place lapses, unless it is renewed.

local function leave_line(line, lapses, place)
  redis.call('ZREM', line, place)
  redis.call('HDEL', lapses, place)
end

-- Returns what is left of a queue's room once those before a place have had theirs. A producer that has no
-- place comes after all. Only the front of the line counts, which bounds the work.
local function room_left(line, lapses, room, place)
  for _, other in ipairs(room > 0 and redis.call('ZRANGE', line, '0', math.min(room, 255)) or {}) do
    if other == place or room <= 0 then
      break
    elseif tonumber(redis.call('HGET', lapses, other) or 0) <= now() then
      leave_line(line, lapses, other)
    else
      room = room - tonumber(string.match(other, '%d+'))
    end
  end
  return room
end

return leave_line, room_left
