-- Begins, trims or removes a topic's history.
-- KEYS: the history's    ARGV: for how long the caller retains messages, or ""
-- Replies: 1 if there is more to trim or else 0, then the registry
local open_history = import('history')
local tend = import('tend')

return function(keys, retain)
  local h = open_history(keys, 8, retain)
  return (tend(h) and '1' or '0') .. h.listed
end
