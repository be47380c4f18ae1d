local draft = import('draft')
local standing = import('state')

-- Looks at each message of an ack, and ends those that were aborted, even if their commit is refused.
-- Found are their states. Returns the ids that the claim still holds, their states, each other id followed by
-- "lost" or "aborted", and the results of the held.
local function sort_acks(q, ticket, ids, found, results)
  local planned = draft(q.messages, 'hash')
  local held, states, failed, details = {}, {}, {}, results and {}
  for i = 1, #ids do
    local id = ids[i]
    local now_is = planned[id] == nil and standing(found[i], ticket) or 'lost'
    if now_is == 'held' then
      local n = #held + 1
      held[n], states[n] = id, found[i]
      if results then
        details[n] = results[i]
      end
    else
      local n = #failed
      failed[n + 1], failed[n + 2] = id, now_is
      if now_is == 'aborted' then
        local finish = import('finish')
        finish(q, 'aborted', { id }, { found[i] })
      end
    end
  end
  return held, states, failed, details
end

return sort_acks
