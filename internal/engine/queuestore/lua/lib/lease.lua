local now = import('clock')
local int = import('int')
local spend = import('budget')

-- Leases the messages in `claimed` (see lib/claimed.lua). Returns the heads of their states before that,
-- with commas between them, or "" if none had a state.
local function lease(q, claimed, ticket)
  local ids, first_attempt, expiry = claimed.ids, '1 ' .. ticket, int(now() + q.settings.lease)
  local states, expiries, heads = {}, {}, {}
  for i = 1, #ids do
    states[2 * i - 1] = ids[i]
    states[2 * i] = first_attempt
    expiries[2 * i - 1] = expiry
    expiries[2 * i] = ids[i]
  end
  if claimed.states then
    local error_note = import('state')
    for i = 1, #ids do
      local before = claimed.states[i] or '0'
      heads[i] = string.match(before, '^%d+!?') or '0'
      states[2 * i] = int(string.match(heads[i], '%d+') + 1) .. ' ' .. ticket .. error_note(before)
    end
  end
  if q.wide then
    local labels_of = import('record')
    for i = 1, #ids do
      states[2 * i] = states[2 * i] .. labels_of(claimed.records[i] or '')
    end
  end
  if #ids >= 32 then
    -- Redis searches a hash of up to 512 short fields from end to end. One long value makes it a table for good.
    redis.call('HSET', q.state, ids[1], string.rep(' ', 65))
  end
  redis.call('HSET', q.state, unpack(states))
  redis.call('ZADD', q.leased, unpack(expiries))
  spend(4 * #claimed.ids)
  return table.concat(heads, ',')
end

return lease
