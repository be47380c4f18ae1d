-- Says whether a message is "pending" or "leased", or false if the queue lacks it. Planned is the draft
-- of the messages key: what earlier steps of the commit made of each id, which may also be "ended".
local function status(q, planned, id)
  if planned[id] ~= nil then
    return planned[id]
  end
  if redis.call('HEXISTS', q.messages, id) == 0 then
    return false
  end
  return string.find(redis.call('HGET', q.state, id) or '', ' ', 1, true) and 'leased' or 'pending'
end

return status
