-- Waiters stand in a line in their own client, and are charged only shortly before their turns. Each client
-- with a line keeps a note of it in the usage, where lib/rate.lua passes it on as a window of length 0:
-- "0 WRITTEN 0 0 0 LINGER CLIENT BACKLOG ARRIVAL TURN;". BACKLOG is the cost of the whole line. ARRIVAL
-- and TURN are those of its first waiter.
local next_turn = import('rate')

-- Sums up the notes of all clients but one: the cost of their lines, and the arrival and turn of the
-- waiter that came first. Also returns the state without that client's note, and without expired ones.
local function read_lines(state, now, except)
  local lines, kept = { backlog = 0, arrival = math.huge }, ''
  for part in string.gmatch(state, '[^;]*;?') do
    local written, linger, client, backlog, arrival, turn = string.match(part, '^0 (%d+) 0 0 0 (%d+) (%S+) (%d+) (%d+) (%d+);')
    if not written then
      kept = kept .. part
    elseif client ~= except and written + linger > now then
      kept, lines.backlog = kept .. part, lines.backlog + backlog
      if tonumber(arrival) < lines.arrival then
        lines.arrival, lines.turn = tonumber(arrival), tonumber(turn)
      end
    end
  end
  return lines, kept
end

local function note(now, linger, client, backlog, arrival, turn)
  return string.format('0 %d 0 0 0 %d %s %d %d %d;', now, linger, client, backlog, arrival, turn)
end

-- Stores a state until none of it counts any more.
local function save(key, state, now)
  local expires = 0
  for length, last, linger in string.gmatch(state, '(%d+) (%d+) %d+ %d+ %d+ (%d+) [^;]*;') do
    expires = math.max(expires, last + length + linger)
  end
  if expires > now then
    redis.call('SET', key, state, 'PXAT', string.format('%d', math.floor(expires / 1000) + 1))
  else
    redis.call('DEL', key)
  end
end

-- Returns the earliest time by which calls with a total cost can all have had their turns.
local function last_turn(usage, cost)
  local turn = usage.from
  for i = 1, #usage do
    local window = usage[i]
    local limit = window.limit
    local burst = limit.burst
    if limit.count > 0 then
      local rounds = math.floor((cost - 1) / limit.count)
      limit.burst = 0
      turn = math.max(turn, next_turn({ window, from = usage.from }, cost - rounds * limit.count) + rounds * (limit.length + 0.0))
      limit.burst = burst
    end
    if burst > 0 then
      turn = math.max(turn, usage.from + (window.lack + (cost - burst) * 1e6) / limit.refill * limit.length)
    end
  end
  return math.floor(math.min(turn, 2 ^ 53))
end

return read_lines, note, save, last_turn
