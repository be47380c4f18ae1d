-- Describes a topic's history.
-- KEYS: the history's    ARGV: for how long the caller retains messages, or ""
-- Replies: how many messages a group can get again, and the time of the first
local int = import('int')
local pack = import('pack')
local open_history, count_behind = import('history')
local start_at, horizon = import('start')

return function(keys, retain)
  local h = open_history(keys, 8, retain)
  local cursor = start_at(h, int(horizon(h)))
  return pack({ int(count_behind(h, cursor)), int(cursor.time) })
end
