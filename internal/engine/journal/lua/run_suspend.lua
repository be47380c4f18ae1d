-- Ends a pass of a run that goes on later. If there has been news since the pass read the journal, that is at once.
-- KEYS: all of a queue's, then the journal
-- ARGV: settings, ticket, id, the count of news that the pass saw, when, the signals that end the wait, why the run is held or ""
-- Refuses: "lost"
local due_of = import('due')
local is_full = import('memory')
local standing = import('state')
local open_runs, put_off, no_room = import('leave')

return function(keys, settings, ticket, id, seen, when, signals, why)
  local q = open_runs(keys, settings)
  local state = redis.call('HGET', q.state, id)
  if standing(state, ticket) ~= 'held' then
    return false, 'lost'
  end
  local journal = keys[#keys]
  local news = redis.call('HGET', journal, 'n') or '0'
  for field, value in pairs({ w = signals, y = is_full() and #why > 64 and no_room or why }) do
    if value == '' then
      redis.call('HDEL', journal, field)
    else
      redis.call('HSET', journal, field, value)
    end
  end
  put_off(q, id, state, due_of(news == seen and when or ''))
end
