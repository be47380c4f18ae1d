-- Stops or resumes the claiming of messages.
-- KEYS: a queue's, up to paused; for a topic's group, then the topic's groups    ARGV: 1 to pause, "" or "=" and the group
-- Replies: to a pause, how many messages are leased
-- Refuses: "no group"
local now = import('clock')
local int = import('int')
local open_queue = import('keys')
local wake = import('wake')
local check_groups = import('groups')

return function(keys, pause, group)
  local q = open_queue(keys, '', 7)
  local reason = group ~= '' and check_groups(keys[#keys], group)
  if reason then
    return false, reason
  end
  if pause ~= '1' then
    redis.call('DEL', q.paused)
    return wake(q)
  end
  local leased = redis.call('ZCARD', q.leased)
  redis.call('SET', q.paused, int(now()), 'NX')
  redis.call('PERSIST', q.paused) -- that of a replay would lapse
  redis.pcall('PUBLISH', q.messages .. '/wake', 'pause')
  return int(leased)
end
