local spend = import('budget')
local open_queue, check_wide = import('keys')
local earliest, wake = import('wake')
local put_back = import('unlease')
local due_at = import('resume')

local no_room = 'Redis is out of memory' -- why a run is held

-- Returns the queue of runs whose passes are ending, and how many keys it has.
local function open_runs(keys, settings)
  local q, width = open_queue(keys, settings)
  redis.call('HLEN', q.messages)
  redis.call('ZCARD', q.pending)
  redis.call('ZCARD', q.leased)
  check_wide(q)
  return q, width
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

return open_runs, put_off, no_room
