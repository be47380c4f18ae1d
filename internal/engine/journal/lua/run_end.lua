-- Ends a run, and keeps its journal for as long as its message's end is kept. A run that has been aborted without the
-- pass knowing does not end, but gets another pass.
-- KEYS: all of a queue's, then the journal
-- ARGV: settings, ticket, id, 1 if the pass knows that the run is stopping, the outcome, its result or reason
-- Refuses: "lost"
local now = import('clock')
local int = import('int')
local spend = import('budget')
local retention = import('retention')
local finish = import('finish')
local open_pass, put_off = import('leave')

return function(keys, settings, ticket, id, knows, outcome, detail)
  local q, state = open_pass(keys, settings, ticket, id)
  if not q then
    return false, 'lost'
  end
  local journal = keys[#keys]
  if redis.call('HEXISTS', journal, 'x') == 1 and knows ~= '1' then
    put_off(q, id, state, now())
    return
  end
  redis.call('HDEL', journal, 'w', 'y')
  redis.call('HSET', journal, 'o', int(now()) .. ' ' .. outcome .. ' ' .. detail)
  redis.call('PEXPIREAT', journal, int(now() + retention(q, state)))
  finish(q, outcome == 'aborted' and outcome or 'done', { id }, { state })
  spend(24, #detail)
end
