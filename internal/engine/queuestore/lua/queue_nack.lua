-- Ends a lease without an ack.
-- KEYS: a queue's, up to dead or all; for a death, then any of lib/failures.lua
-- ARGV: settings, ticket, id, the head of the state to leave, then "" (back to its place), "+DELAY", "dead", or "behind" and
--       a delay to give it a new place as well; the reason or "" to keep the last; [length of the envelope's head, its new head]
-- Refuses: "lost", or "aborted" after it has ended the message
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local labels_of = import('record')
local due_of = import('due')
local earliest, wake = import('wake')
local standing, error_note = import('state')
local plan_end = import('plan_end')
local finish = import('finish')
local put_back, dead_letter = import('unlease')

local escapes = { [' '] = '+', ['+'] = '%2B', ['%'] = '%25', [';'] = '%3B', ['#'] = '%23' }

return function(keys, settings, ticket, id, attempts, when, reason, head_length, head)
  local q, width = open_queue(keys, settings, 5)
  local planned, state = draft(q.messages, 'hash'), redis.call('HGET', q.state, id)
  local now_is = planned[id] == nil and standing(state, ticket) or 'lost'
  if now_is == 'lost' then
    return false, now_is
  end
  local record, first = redis.call('HGET', q.messages, id) or string.rep('0', 24), earliest(q.pending)
  redis.call('ZCARD', q.leased)
  check_wide(q)
  spend(q.wide and 24 or 8, #record)
  if now_is == 'aborted' then
    finish(q, 'aborted', { id }, { state })
    return false, now_is
  end
  if #reason > 64 then
    local is_full = import('memory')
    if is_full() then -- or long errors would take the server far over its limit
      reason = string.gsub(string.sub(reason, 1, 64), '[\192-\255][\128-\191]*$', '')
    end
  end
  if head then
    local envelope_at = 25 + #labels_of(record)
    record = string.sub(record, 1, envelope_at - 1) .. head .. string.sub(record, envelope_at + head_length)
  end

  if when == 'dead' then
    redis.call('XLEN', q.dead)
    if q.settings.failures then
      local open_failures = import('failures')
      open_failures(q, keys, width)
    end
    plan_end(q, id, state)
    return nil, function()
      dead_letter(q, id, record, state, attempts, reason)
    end
  end
  planned[id] = 'pending'
  return nil, function()
    local behind = string.match(when, '^behind(.*)')
    local due = when ~= '' and due_of(behind or when)
    if behind then
      record = string.sub(record, 1, 12) .. string.format('%012x', due) .. string.sub(record, 25)
    end
    if head or behind then
      redis.call('HSET', q.messages, id, record)
    end
    if attempts ~= '0' then
      attempts = attempts .. (reason == '' and error_note(state) or ';e' .. string.gsub(string.sub(reason, 1, 1024), '[ +%%;#]', escapes))
    end
    if put_back(q, id, record, state, attempts, due) < first then
      wake(q)
    end
  end
end
