-- Counts a queue's messages. One whose lease has expired is ready: the next claim will find it.
-- So is one that a topic's group has yet to load from the history.
-- KEYS: all of a queue's; for a group, then the state of the history    ARGV: for a group, its name
-- Replies: ready, delayed, leased, dead, milliseconds for which the first has been ready, 1 if it is paused
local now = import('clock')
local int = import('int')
local pack = import('pack')
local open_queue = import('keys')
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

local function count_unloaded(state, group)
  local read_cursor, count_behind = import('history')
  local cursor, count = unpack(redis.call('HMGET', state, group, '@count'))
  return cursor and count_behind({ count = tonumber(count) }, read_cursor(cursor)) or 0
end

return function(keys, group)
  local q, millis = open_queue(keys, 'wide'), now()
  local delayed = redis.call('ZCOUNT', q.pending, '(' .. int(millis), '+inf')
  local leased = redis.call('ZCOUNT', q.leased, int(millis), '+inf')
  local oldest = math.min(earliest(q.pending), earliest(q.leased), oldest_scheduled(q), millis)
  return pack({
    int(math.max(redis.call('HLEN', q.messages) - delayed - leased, 0) + (group and count_unloaded(keys[#keys], group) or 0)),
    int(delayed),
    int(leased),
    int(redis.call('XLEN', q.dead)),
    int(millis - oldest),
    int(redis.call('EXISTS', q.paused)),
  })
end
