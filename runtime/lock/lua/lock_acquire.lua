-- Grants a hold, or a place among the waiters.
-- KEYS: lock, holders, waiters, [token counter]
-- ARGV: lease, terms, window of a place or 0 not to wait, ticket, [ticket to re-enter]
-- Replies: the token; or, to a waiter, nothing or minus the milliseconds to wait at most
-- Refuses: "busy", "again" (ask once more), "lost" (the ticket to re-enter is gone)
local now, stamp = import('clock')

return function(keys, lease, terms, window, ticket, outer)
  local key, holders, waiters, counter = keys[1], keys[2], keys[3], keys[4]
  if not outer and redis.call('EXISTS', key) == 0 then
    local token = stamp()
    if counter then
      local next_token = import('token')
      token = next_token(0, counter)
    end
    redis.call('HSET', key, 'owner:' .. ticket, token .. ' ' .. terms)
    redis.call('PEXPIRE', key, lease)
    return token
  end

  local read_state, save_state, wait_reply = import('state')
  local is_taken, enqueue = import('places')
  local lock, up_to_date = read_state(key, holders, waiters, counter), true
  if outer or not is_taken(lock, terms) then
    local int = import('int')
    local catch_up, add_holder, admit, admit_waiters, finish = import('admission')
    catch_up(lock)
    up_to_date = admit_waiters(lock)
    local token
    if outer then
      local read_entry = import('entry')
      local unexpired = import('holds')
      local outer_token = read_entry(key, outer)
      if outer_token and unexpired(holders, outer) then
        token = int(outer_token)
        add_holder(lock, ticket, token, now(), terms, now() + lease)
      end
    elseif not lock.first_waiter and lock.used <= tonumber(string.match(terms, '^%d+ (%d+)')) then
      token = admit(lock, ticket, terms, now() + lease)
    end
    finish(lock)
    if token then
      return token
    elseif outer then
      return false, 'lost'
    end
  end
  if window == '0' then
    return false, up_to_date and 'busy' or 'again'
  end

  save_state(lock, enqueue(lock, terms, window, ticket))
  return wait_reply(lock, up_to_date)
end
