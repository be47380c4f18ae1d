-- Lets a commit through only while a ticket holds the lock, and then releases it.
-- KEYS: lock, holders, waiters, [token counter]    ARGV: ticket
-- Refuses: "lost"
local plan_hand_off = import('hand_off')

return function(keys, ticket)
  local key, holders, waiters, counter = keys[1], keys[2], keys[3], keys[4]
  local _, hand_off = plan_hand_off(key, holders, waiters, ticket) -- which has read the waiters in any case
  if hand_off and not counter then
    return nil, hand_off
  end

  local holds = import('holds')
  local how = holds(key, holders, ticket)
  if not how then
    return false, 'lost'
  elseif how == 'sole' then
    return nil, function()
      redis.call('HDEL', key, 'owner:' .. ticket)
    end
  end

  local read_counter = import('token')
  local release = import('release')
  if counter then
    read_counter(counter) -- if it is unreadable, fail before any step writes
  end
  return nil, function()
    release(key, holders, waiters, counter, ticket)
  end
end
