local spend = import('budget')
local earliest, wake = import('wake')
local error_note = import('state')
local finish = import('finish')
local put_back, dead_letter = import('unlease')

-- Takes back messages whose leases have expired. Only a final attempt kills its message. Returns how many died,
-- or nil and which keys the call lacks: "wide" or "failures".
local function reclaim(q, ids)
  local states = redis.call('HMGET', q.state, unpack(ids))
  for i = 1, #ids do
    if not q.wide and string.find(states[i] or '', '#', 1, true) then
      return nil, 'wide'
    elseif not q.tell_death and string.find(states[i] or '', '^[^#]*;ft') then
      return nil, 'failures'
    end
  end
  redis.call('XLEN', q.dead)
  local first, died = earliest(q.pending), 0
  for i, id in ipairs(ids) do
    local record, state = redis.call('HGET', q.messages, id), states[i] or ''
    local attempts = string.match(state, '^%d+') or '1'
    if not record then
      redis.call('ZREM', q.leased, id)
    elseif string.find(state, '^%d+ %w+!') then
      finish(q, 'aborted', { id }, { state })
    elseif string.find(state, '^[^#]*;f') then
      dead_letter(q, id, record, state, attempts, 'its lease expired: the consumer died or was cut off')
      died = died + 1
    elseif put_back(q, id, record, state, attempts .. '!' .. error_note(state)) < first then
      wake(q)
    end
    if spend(q.wide and 24 or 8, #(record or '')) then
      break
    end
  end
  return died
end

return reclaim
