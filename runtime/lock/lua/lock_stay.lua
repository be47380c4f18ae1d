-- Extends a waiter's place. If the waiter has been admitted, gives it its whole lease.
-- KEYS: lock, holders, waiters, [token counter]    ARGV: lease, window, ticket
-- Replies: the token, or minus the milliseconds to wait at most
-- Refuses: "gone" (the place expired)
return function(keys, lease, window, ticket)
  if redis.call('HEXISTS', keys[1], ticket) == 0 then
    return false, 'gone'
  end

  --include lock_admit
  --include lock_place
  redis.call('PEXPIREAT', lock, expires) -- a write that a full server allows, so it allows the rest
  local function look()
    return parse(redis.call('HGET', lock, ticket) or '')
  end
  local mine, _, terms = look()
  if mine == 0 and redis.call('ZSCORE', waiters, ticket) then
    redis.call('HSET', lock, ticket, place(terms, window))
  elseif mine == 0 then
    remove(ticket) -- the waiters were deleted or evicted
  end
  local settled = settle()
  mine = look()
  local reply, reason = false, 'gone'
  if mine == 0 then
    reply, reason = patience(settled), nil
  elseif mine and tonumber(redis.call('ZSCORE', holders, ticket) or 0) > millis then
    keep(ticket, millis + lease)
    reply, reason = int(mine), nil
  end
  finish()
  return reply, reason
end
