-- Aborts the jobs of a workflow's step. It can also mark the ids that it does not find as taken, so that a
-- job_call.lua which is still on its way adds nothing.
-- KEYS: all of a queue's, then the records of its replies and their expiry    ARGV: settings, how long to mark or 0, ids
-- Replies: for each id that it got to, "+" if its reply is still to be passed on, or else "-"
local now = import('clock')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local put_records = import('records')
local abort = import('abort')

return function(keys, settings, term, ...)
  local q, passed = open_queue(keys, settings), { records = keys[#keys - 1], expiry = keys[#keys] }
  redis.call('ZCARD', q.pending)
  redis.call('ZCARD', q.leased)
  redis.call('ZCARD', q.replies_pending)
  redis.call('HLEN', q.replies_state)
  redis.call('HLEN', passed.records)
  redis.call('ZCARD', passed.expiry)
  check_wide(q)
  local found, marks = {}, {}
  for i, id in ipairs({ ... }) do
    local replied, record = redis.call('HEXISTS', q.replies, id) == 1, redis.call('HGET', q.messages, id)
    if record then
      abort(q, id, record)
    elseif not replied and term ~= '0' then
      marks[#marks + 1] = { 'd' .. id, '', now() + term }
    end
    found[i] = (record or replied) and '+' or '-'
    if spend(4) then
      break
    end
  end
  if marks[1] then
    put_records(passed, marks)
  end
  return table.concat(found)
end
