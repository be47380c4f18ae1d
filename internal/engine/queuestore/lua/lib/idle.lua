-- The clients that wait for a queue's messages take turns, so that one message does not wake them all.
-- One is the watcher, and claims at each wake-up. The others stand by: they claim when they are called
-- by name, and once a second in any case. So a watcher that dies delays a message by no more than that.
--
-- They are in a sorted set. One that stands by is scored by its last claim, and the watcher by that negated.
local now = import('clock')
local int = import('int')
local publish = import('publish')

local patience = 2500 -- milliseconds without a claim, after which a client counts as gone

local function find_watcher(idle)
  local first = redis.call('ZRANGEBYSCORE', idle, '-inf', '0', 'LIMIT', '0', '1', 'WITHSCORES')
  if first[1] and -first[2] + patience < now() then
    redis.call('ZREM', idle, first[1])
    return nil
  end
  return first[1]
end

-- Calls those who have stood by longest, and returns the first, who is the watcher from now on.
local function call_successors(idle, channel, count, reach)
  redis.call('ZREMRANGEBYSCORE', idle, '0', int(now() - patience))
  local called = redis.call('ZRANGE', idle, '0', int(count - 1))
  for i, client in ipairs(called) do
    redis.call('ZADD', idle, int(i == 1 and -now() or now()), client)
    publish(channel, '@' .. client, reach)
  end
  return called[1]
end

-- Takes a client off the list. If it was the watcher or has found messages, the turn passes on: to two
-- clients if there are more messages, so that a backlog soon has all at work.
local function leave_idle(idle, channel, client, found, more, reach)
  local watcher = find_watcher(idle)
  redis.call('ZREM', idle, client, found and watcher or client)
  if found or watcher == client then
    call_successors(idle, channel, more and 2 or 1, reach)
  end
end

-- Puts a client on the list, or keeps it there. Returns its role.
local function join_idle(idle, client)
  local watching = (find_watcher(idle) or client) == client
  redis.call('ZADD', idle, int(watching and -now() or now()), client)
  redis.call('PEXPIRE', idle, int(patience))
  return watching and 'watch' or 'stand by'
end

return leave_idle, join_idle
