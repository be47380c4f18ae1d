-- Says whether a message is "pending" or "leased", or false if the queue lacks it. Planned is the
-- draft of the messages key: what earlier steps made of each id, and at [1] by how many they grew it.
local function status(messages, state, planned, id)
  if planned[id] ~= nil then
    return planned[id]
  end
  local claim = redis.call('HGET', state, id)
  return redis.call('HEXISTS', messages, id) == 1 and (claim and string.find(claim, ' ') and 'leased' or 'pending')
end
