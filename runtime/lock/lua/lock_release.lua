-- Ends a hold or a place, and hands the lock to the waiters that are next.
-- KEYS: lock, holders, waiters, [token counter]
-- ARGV: ticket, [its client, if the ticket has had a place and the client will read the reply]
-- Replies: nothing, or "TICKET TOKEN" for a hand-off within that client, of which no message then tells
-- Refuses: "lost"
return function(keys, ticket, client)
  local key, holders, waiters, counter = keys[1], keys[2], keys[3], keys[4]
  if not client and redis.call('HDEL', key, 'owner:' .. ticket) == 1 then
    return
  end

  if not counter then
    local plan_hand_off = import('hand_off')
    local reply, hand_off = plan_hand_off(key, holders, waiters, ticket, client)
    if hand_off then
      return reply, hand_off
    end
  end

  local release = import('release')
  if not release(key, holders, waiters, counter, ticket) then
    return false, 'lost'
  end
end
