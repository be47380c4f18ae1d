local earliest = import('wake')

-- Returns when the oldest scheduled message fell due. They have no one order, so this looks at the first of each
-- tenant and priority, and of each key. Where those are many, it takes the first and the last tenants, their lowest
-- priorities, which wait longest, and some keys.
local function oldest_scheduled(q)
  local read_ready, range_of = import('members')
  local oldest, turns = math.huge, redis.call('ZRANGE', q.turns, '0', '31')
  for _, turn in ipairs(turns[32] and redis.call('ZRANGE', q.turns, '-32', '-1') or {}) do
    turns[#turns + 1] = turn
  end
  for _, turn in ipairs(turns) do
    local from, to = range_of('r' .. turn)
    for _ = 1, math.floor(256 / #turns) do
      local last = redis.call('ZREVRANGEBYLEX', q.lines, to, from, 'LIMIT', '0', '1')[1]
      if not last then
        break
      end
      local priority = string.sub(string.match(last, '^[^,]*,[^,]*'), 1, -25)
      local first = redis.call('ZRANGEBYLEX', q.lines, '[' .. priority, to, 'LIMIT', '0', '1')[1]
      oldest, to = math.min(oldest, tonumber(string.sub(select(2, read_ready(first)), 1, 12), 16)), '(' .. priority
    end
  end
  local from = '[w'
  for _ = 1, 64 do
    local member = redis.call('ZRANGEBYLEX', q.lines, from, '(x', 'LIMIT', '0', '1')[1]
    if not member then
      break
    end
    local line, due = string.match(member, '^(w[^,]*,[^,]*),(............)')
    oldest, from = math.min(oldest, tonumber(due, 16)), select(2, range_of(line))
  end
  return oldest
end

-- Returns when the oldest waiting message could first have started, or a time that never comes.
local function oldest_waiting(q)
  return math.min(earliest(q.pending), oldest_scheduled(q))
end

return oldest_waiting
