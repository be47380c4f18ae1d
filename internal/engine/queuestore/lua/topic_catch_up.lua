-- Loads more of a topic's history into the queue of a group that is behind.
-- KEYS: the history's, all of the group's queue    ARGV: settings, the group
-- Replies: "enough" if the queue needs no more yet
local now = import('clock')
local int = import('int')
local open_queue = import('keys')
local earliest = import('wake')
local open_history = import('history')
local tend = import('tend')
local catch_up, check_types = import('catch_up')

local reserve = 1024 -- messages that keep the consumers at work until the next step

-- Turns and priorities count only among the messages that have been loaded, so they need all.
local function needs_more(q)
  return tonumber(q.settings.mask or 0) % 4 > 0 or math.min(earliest(q.pending), earliest(q.turns)) > now()
end

return function(keys, settings, group)
  local q = open_queue(keys, settings, nil, 9)
  local h = open_history(keys, 8, q.settings.retain)
  if not h.cursors[group] then
    tend(h)
    return
  end
  check_types(q)
  if redis.call('HLEN', q.messages) >= reserve and (q.settings.full or not needs_more(q)) then
    return 'enough'
  end
  -- A full server refuses only a script's first write: never the first of these, and always the second.
  if q.settings.full then
    redis.call('PERSIST', h.state)
  else
    redis.call('HSET', h.state, '@count', int(h.count))
  end
  catch_up(h, q, group, h.cursors[group])
end
