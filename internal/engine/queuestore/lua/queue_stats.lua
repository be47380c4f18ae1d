-- Counts a queue's messages. One whose lease has expired is ready: the next claim will find it.
-- So is one that a topic's group has yet to load from the history.
-- KEYS: all of a queue's; for a group, then the state of the history    ARGV: for a group, its name
-- Replies: ready, delayed, leased, dead, milliseconds for which the first has been ready, 1 if it is paused
local now = import('clock')
local int = import('int')
local pack = import('pack')
local open_queue = import('keys')
local earliest = import('wake')
local oldest_waiting = import('oldest')

local function count_unloaded(state, group)
  local read_cursor, count_behind = import('history')
  local cursor, count = unpack(redis.call('HMGET', state, group, '@count'))
  return cursor and count_behind({ count = tonumber(count) }, read_cursor(cursor)) or 0
end

return function(keys, group)
  local q, millis = open_queue(keys, 'wide'), now()
  local delayed = redis.call('ZCOUNT', q.pending, '(' .. int(millis), '+inf')
  local leased = redis.call('ZCOUNT', q.leased, int(millis), '+inf')
  local oldest = math.min(oldest_waiting(q), earliest(q.leased), millis)
  return pack({
    int(math.max(redis.call('HLEN', q.messages) - delayed - leased, 0) + (group and count_unloaded(keys[#keys], group) or 0)),
    int(delayed),
    int(leased),
    int(redis.call('XLEN', q.dead)),
    int(millis - oldest),
    int(redis.call('EXISTS', q.paused)),
  })
end
