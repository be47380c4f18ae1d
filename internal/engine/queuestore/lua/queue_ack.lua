-- Removes the messages that are still leased under a claim. It also ends those that were aborted meanwhile.
-- KEYS: a queue's, up to leased or all    ARGV: settings, ticket, ids
-- Replies: each id that it did not acknowledge, followed by "lost" or "aborted"
-- Refuses: with that reason, if it was given one id
local acknowledge = import('acknowledge')

return function(keys, settings, ticket, ...)
  return acknowledge(keys, settings, ticket, { ... })
end
