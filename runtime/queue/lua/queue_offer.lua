-- Adds messages to a queue, or to the queue of each group of a topic.
-- KEYS: (messages, pending, state) of each queue, [the topic's groups]
-- ARGV: when, capacity or 0, what a taken id means ("" for ids that cannot be, "refuse" or "replace"),
--       the groups that the caller knows of, then id and envelope of each message
-- Refuses: "duplicate", "full", or "groups " and the groups there are
--include queue_store
--include queue_waiting

return function(keys, when, capacity, taken, groups, ...)
  if #keys % 3 == 1 then
    local actual = redis.call('GET', keys[#keys]) or ''
    if actual ~= groups then
      return false, 'groups ' .. actual
    end
  end

  local items, firsts, replaced = { ... }, {}, {}
  for k = 1, #keys - 2, 3 do
    local messages, pending, state = keys[k], keys[k + 1], keys[k + 2]
    local planned, added = draft(messages, 'hash'), #items / 2
    draft(pending, 'zset')
    draft(state, 'hash')
    if k > 1 then
      redis.call('HLEN', state) -- the first queue's is checked by the first write
    end
    if taken ~= '' then
      local found = status(messages, state, planned, items[1])
      if found == 'leased' or found and taken == 'refuse' then
        return false, 'duplicate'
      end
      replaced[k], added = found, found and 0 or 1
    end
    -- A step of Atomic has just one message.
    planned[items[1]], planned[1] = 'pending', (planned[1] or 0) + added
    local size = redis.call('HLEN', messages) + planned[1]
    if capacity ~= '0' and added > 0 and size > tonumber(capacity) then
      return false, 'full'
    end
    firsts[k] = first_due(pending)
  end

  return nil, function()
    local due = due_of(when)
    for k = 1, #keys - 2, 3 do
      if replaced[k] then
        redis.call('ZREM', keys[k + 1], member_of(items[1], redis.call('HGET', keys[k], items[1])))
        redis.call('HDEL', keys[k + 2], items[1])
      end
      store(keys[k], keys[k + 1], keys[k + 2], due, firsts[k], items)
    end
  end
end
