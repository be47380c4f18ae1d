local draft, in_commit = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local plan_end = import('plan_end')
local finish = import('finish')

-- Is queue_ack.lua for a list of ids, and perhaps a list of their results.
local function acknowledge(keys, settings, ticket, ids, results)
  local q = open_queue(keys, settings, 4)
  local planned, found = draft(q.messages, 'hash'), redis.call('HMGET', q.state, unpack(ids))
  draft(q.leased, 'zset')
  redis.call('HLEN', q.messages)
  check_wide(q)

  local held, states, failed, details = ids, found, {}, results
  local plain = '1 ' .. ticket -- the state of most messages, before any labels
  local labelled, find = q.wide and plain .. '#', string.find
  for i = 1, #ids do
    local state = found[i]
    if not (state == plain or labelled and state and find(state, labelled, 1, true) == 1) or planned[ids[i]] ~= nil then
      local sort_acks = import('sort_acks')
      held, states, failed, details = sort_acks(q, ticket, ids, found, results)
      break
    end
  end
  spend((q.wide and 12 or 2) * #ids)
  if failed[1] and #ids == 1 then
    return false, failed[2]
  end
  if results then
    local is_full = import('memory')
    if is_full() then
      local fit_results = import('fit_results')
      local before = #failed
      held, states, details = fit_results(q, held, states, details, failed)
      if failed[before + 1] and in_commit() then -- which has no reply to say so in
        return false, 'dropped'
      end
    end
  end
  local reply
  if failed[1] then
    local pack = import('pack')
    reply = pack(failed)
  end
  if not held[1] then
    return reply
  end
  plan_end(q, held[1], states[1]) -- a step of Atomic has just one id
  return reply, function()
    finish(q, 'done', held, states, details)
  end
end

return acknowledge
