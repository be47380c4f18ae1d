-- Reads what counts against each of some limits, then against each other window that is stored.
-- KEYS: usage    ARGV: one limit each, as lib/rate.lua reads it
-- Replies: for each, the window's length, what is used, what remains and the time until a cost of 1
-- fits, each followed by a space
local stamp = import('clock')
local read_usage, room, next_turn = import('rate')
local read_lines, last_turn = import('lines')

return function(keys, ...)
  local state, now = redis.call('GET', keys[1]), stamp() + 0
  local lines, seen = {}, { ['0'] = true }
  local backlog = read_lines(state or '', now).backlog
  for _, limit in ipairs({ ... }) do
    local usage = read_usage(state, limit, now)
    local window = usage[1]
    local used = window.limit.burst > 0 and math.ceil(window.lack / 1000000) or window.total
    seen[window.limit.name] = true
    local left, turn = room(usage), next_turn(usage, 1)
    if backlog > 0 then
      left, turn = 0, math.max(last_turn(usage, backlog + 1), now + 1000)
    end
    lines[#lines + 1] = string.format('%s %d %d %d ', window.limit.name, used, left, turn - now)
  end
  for length in string.gmatch(state or '', '(%d+) [^;]*;') do
    local usage = not seen[length] and read_usage(state, length .. ' 1 0 0 ', now)
    if usage and usage[1].total > 0 then
      lines[#lines + 1] = string.format('%s %d 0 %d ', length, usage[1].total, usage.from - now)
    end
  end
  return table.concat(lines)
end
