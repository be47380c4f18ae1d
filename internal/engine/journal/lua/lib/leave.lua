local spend = import('budget')
local open_queue, check_wide = import('keys')
local earliest, wake = import('wake')
local standing = import('state')
local put_back = import('unlease')
local due_at = import('resume')

-- Returns the queue and the state of a run whose pass is ending, or nothing if the claim no longer has it.
local function open_pass(keys, settings, ticket, id)
  local q = open_queue(keys, settings)
  local state = redis.call('HGET', q.state, id)
  if standing(state, ticket) == 'held' then
    redis.call('HLEN', q.messages)
    redis.call('ZCARD', q.pending)
    redis.call('ZCARD', q.leased)
    check_wide(q)
    return q, state
  end
end

-- Ends the lease of a run until it is due. The run keeps its key, and its attempts count from zero again.
local function put_off(q, id, state, due)
  local record, first = due_at(redis.call('HGET', q.messages, id), due), earliest(q.pending)
  redis.call('HSET', q.messages, id, record)
  if put_back(q, id, record, state, '0', due) < first then
    wake(q)
  end
  spend(24, #record)
end

return open_pass, put_off
