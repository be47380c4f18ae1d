-- Returns the lowest score of a sorted set, or a time that never comes.
local function earliest(key)
  return tonumber(redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2] or 2 ^ 53)
end

-- Tells the consumers, once for each call, that there may be a message to claim. They sleep until the
-- first pending message is due, so one that is due later needs no waking.
local function wake(q)
  if not q.woken then
    q.woken = true
    local publish = import('publish')
    publish(q.messages .. '/wake', '', q.settings and q.settings.reach)
  end
end

return earliest, wake
