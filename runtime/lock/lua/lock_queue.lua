-- Gives places to several tickets, in order. Those that can enter are told so as any waiter is.
-- KEYS: lock, holders, waiters, [token counter]
-- ARGV: terms, window of a place, tickets
-- Replies: nothing, or minus the milliseconds to wait at most
local read_state, save_state, wait_reply = import('state')
local is_taken, enqueue = import('places')

return function(keys, terms, window, ...)
  local lock = read_state(unpack(keys))
  if is_taken(lock, terms) then
    save_state(lock, enqueue(lock, terms, window, ...))
    return wait_reply(lock, true)
  end

  local catch_up, admit_waiters, finish = import('admission')
  catch_up(lock)
  redis.call('HSET', lock.key, enqueue(lock, terms, window, ...))
  lock.first_waiter = lock.first_waiter or ...
  local up_to_date = admit_waiters(lock)
  finish(lock)
  -- Those that have entered ask at once, unless a message tells them first.
  return wait_reply(lock, up_to_date and redis.call('ZSCORE', lock.waiters, (...)))
end
