-- Evicts the holders that entered up to a token, tells them, and hands the lock on.
-- KEYS: lock, holders, waiters, [token counter]    ARGV: [the token; absent for the latest]
-- Replies: how many were evicted, and the token if some may be left
return function(keys, up_to)
  --include lock_state
  up_to = tonumber(up_to or token)
  local evicted = 0
  for _, ticket in ipairs(redis.call('ZRANGE', holders, '0', int(bound - 1))) do
    if parse(redis.call('HGET', lock, ticket) or '0 0 0 0 ') <= up_to and remove(ticket) then
      tell(ticket, 0)
      evicted = evicted + 1
    end
  end
  settle()
  save()
  return int(evicted) .. (evicted == bound and ' ' .. int(up_to) or '')
end
