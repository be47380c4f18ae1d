-- Stores the ends of a run's jobs, each once, and resumes the run when a step has all of its own. It does nothing
-- for a run that has ended, or for a later one with the same id.
-- KEYS: all of a queue's, then the journal    ARGV: settings, id, serial, then "STEP.INDEX" and the reply for each job
local spend = import('budget')
local open_queue = import('keys')
local resume = import('resume')
local under_way = import('under_way')

return function(keys, settings, id, serial, ...)
  local q, journal, items = open_queue(keys, settings), keys[#keys], { ... }
  if not under_way(journal, serial) then
    return
  end
  redis.call('HLEN', q.messages)
  redis.call('ZCARD', q.pending)
  for i = 1, #items, 2 do
    -- Without its counter, as after a failover that lost a write, each reply resumes the run.
    local left = 'l' .. string.match(items[i], '^%d+')
    if redis.call('HSETNX', journal, 'j' .. items[i], items[i + 1]) == 1 and redis.call('HINCRBY', journal, left, '-1') <= 0 then
      redis.call('HINCRBY', journal, 'n', '1')
      resume(q, id)
    end
    spend(2, #items[i + 1])
  end
end
