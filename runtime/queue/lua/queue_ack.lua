-- Removes the messages that are still leased under a claim.
-- KEYS: messages, pending, state, leased    ARGV: 1 if the queue has a capacity, claim, ids
-- Refuses: "lost" (none of them is)
--include queue_forget

return function(keys, bounded, claim, ...)
  local planned, ids, held = draft(keys[1], 'hash'), { ... }, {}
  draft(keys[4], 'zset')
  local claims = redis.call('HMGET', keys[3], ...)
  for i = 1, #ids do
    if claims[i] == claim and planned[ids[i]] == nil then
      held[#held + 1] = ids[i]
    end
  end
  if #held == 0 then
    return false, 'lost'
  end
  -- A step of Atomic has just one id.
  planned[held[1]], planned[1] = false, (planned[1] or 0) - 1
  redis.call('HLEN', keys[1])
  return nil, function()
    redis.call('ZREM', keys[4], unpack(held))
    forget(keys, bounded, unpack(held))
  end
end
