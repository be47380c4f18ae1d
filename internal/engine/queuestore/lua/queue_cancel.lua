-- Removes a message that no consumer holds.
-- KEYS: all of a queue's    ARGV: settings, id
-- Refuses: "absent"
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local status = import('status')
local plan_end = import('plan_end')
local withdraw = import('withdraw')
local finish = import('finish')

return function(keys, settings, id)
  local q = open_queue(keys, settings)
  if status(q, draft(q.messages, 'hash'), id) ~= 'pending' then
    return false, 'absent'
  end
  redis.call('ZCARD', q.pending)
  redis.call('ZCARD', q.leased)
  check_wide(q)
  plan_end(q, id, nil)
  draft(q.records, 'hash')['d' .. id] = false
  return nil, function()
    local record = redis.call('HGET', q.messages, id)
    if record then -- an earlier step may have debounced it
      finish(q, 'cancelled', { id }, { (withdraw(q, id, record)) })
      spend(24, #record)
    end
  end
end
