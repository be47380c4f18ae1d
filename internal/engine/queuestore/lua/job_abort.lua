-- Aborts a message that is waiting or running.
-- KEYS: all of a queue's    ARGV: settings, id
-- Refuses: "absent", also if it has been aborted already
local open_queue, check_wide = import('keys')
local abort = import('abort')

return function(keys, settings, id)
  local q = open_queue(keys, settings)
  local record = redis.call('HGET', q.messages, id)
  if record then
    redis.call('ZCARD', q.pending)
    redis.call('ZCARD', q.leased)
    check_wide(q)
  end
  if not record or not abort(q, id, record) then
    return false, 'absent'
  end
end
