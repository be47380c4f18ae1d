-- Acknowledges messages, and keeps a result for each.
-- KEYS: all of a queue's    ARGV: settings, ticket, then an id and its result for each message
-- Replies and refuses: as queue_ack.lua does. On a full server it also replies with what lib/fit_results.lua adds
local acknowledge = import('acknowledge')

return function(keys, settings, ticket, ...)
  local items, ids, results = { ... }, {}, {}
  for i = 1, #items / 2 do
    ids[i], results[i] = items[2 * i - 1], items[2 * i]
  end
  return acknowledge(keys, settings, ticket, ids, results)
end
