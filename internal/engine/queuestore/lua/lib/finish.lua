local end_leases = import('end_leases')

-- Ends messages, and frees all that is left of them. Every message leaves its queue through here.
-- The outcome is "done", "dead", "cancelled" or "aborted". States are those of the ids, each followed by
-- the message's labels. A message that is not leased has been through lib/withdraw.lua, which returns that.
-- Details, if given, are the results of those that are done or the reasons of the dead.
local function finish(q, outcome, ids, states, details)
  local lines = end_leases(q, ids, states)
  if lines[1] then
    local pass_keys = import('pass_keys')
    pass_keys(q, lines)
  end
  if q.wide then
    local record_ends = import('record_ends')
    record_ends(q, outcome, ids, states, details)
  end

  redis.call('HDEL', q.messages, unpack(ids))
  if redis.call('EXISTS', q.messages) == 1 then
    redis.call('HDEL', q.state, unpack(ids))
  else
    redis.call('DEL', q.state, q.wide and q.turns or q.state)
  end
  if q.settings.capacity then
    redis.pcall('PUBLISH', q.messages .. '/room', '')
  end
end

return finish
