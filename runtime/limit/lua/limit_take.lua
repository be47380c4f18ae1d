-- Charges a cost to all limits, if it fits them now and nobody waits.
-- KEYS: usage    ARGV: limits as lib/rate.lua reads them, cost
-- Replies: what remains
-- Refuses: what remains, a space and the time until the cost fits
local stamp = import('clock')
local draft = import('draft')
local read_usage, room, next_turn, charge = import('rate')

return function(keys, limits, cost)
  local key, now = keys[1], stamp() + 0
  local planned = draft(key, 'string')
  local usage = read_usage(planned.state or redis.call('GET', key), limits, now)
  cost = cost + 0
  if usage.others ~= '' then
    local read_lines, last_turn = import('lines')
    local backlog = read_lines(usage.others, now).backlog
    if backlog > 0 then
      return false, string.format('0 %d', math.max(last_turn(usage, backlog + cost) - now, 1000))
    end
  end
  local left = room(usage)
  local turn = left >= cost and now or next_turn(usage, cost)
  if turn > now then
    return false, string.format('%d %d', left, turn - now)
  end
  local state, expires = charge(usage, now, cost)
  planned.state = state
  return string.format('%d', left > cost and left - cost or 0), function()
    redis.call('SET', key, state, 'PXAT', string.format('%d', math.floor(expires / 1000) + 1))
  end
end
