-- Notes that a run is to stop, and resumes it or tells its pass.
-- KEYS: all of a queue's, then the journal    ARGV: settings, id, serial
-- Replies: "dead" if the run is, and so has to be requeued; or, if it is dead and was aborted already, the time of that
-- Refuses: "absent", also if it has ended or is otherwise stopping already
local now = import('clock')
local int = import('int')
local announce = import('announce')
local open_queue = import('keys')
local resume = import('resume')
local under_way = import('under_way')

return function(keys, settings, id, serial)
  local q, journal = open_queue(keys, settings), keys[#keys]
  redis.call('ZCARD', q.pending)
  local dead = redis.call('HEXISTS', q.messages, id) == 0
  if not under_way(journal, serial) then
    return false, 'absent'
  end
  local stop = redis.call('HGET', journal, 'x')
  if stop then
    local aborted_at = dead and string.match(stop, '^(%d+) aborted ')
    if aborted_at then
      return aborted_at
    end
    return false, 'absent'
  end
  redis.call('PERSIST', journal) -- a write that a full server allows, so it allows the rest
  redis.call('HSET', journal, 'x', int(now()) .. ' aborted ')
  redis.call('HINCRBY', journal, 'n', '1')
  resume(q, id)
  announce(q, 'j', { id })
  return dead and 'dead' or nil
end
