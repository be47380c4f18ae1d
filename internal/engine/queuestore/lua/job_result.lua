-- Reads how a job has ended.
-- KEYS: all of a queue's    ARGV: id
-- Replies: an outcome of lib/kept.lua, a space and its detail; or "" if the job has not ended
-- Refuses: "absent"
local open_queue = import('keys')
local read_kept = import('kept')

return function(keys, id)
  local q = open_queue(keys, 'wide')
  if redis.call('HEXISTS', q.messages, id) == 1 then
    return string.find(redis.call('HGET', q.state, id) or '', '^%d+ %w+!') and 'aborted ' or ''
  end
  local outcome, _, _, detail = read_kept(q, id)
  if not outcome then
    return false, 'absent'
  end
  return outcome .. ' ' .. detail
end
