-- Evicts the holders on one page that entered up to a token, tells them, and hands the lock on.
-- KEYS: lock, holders, waiters, [token counter]
-- ARGV: how many holders to skip, [the token; absent for the latest]
-- Replies: how many were evicted, the token, and how many to skip next, or -1 after the last page
return function(keys, skip, up_to)
  --include lock_admit
  up_to = tonumber(up_to or token)
  local page, evicted = redis.call('ZRANGE', holders, skip, int(skip + bound - 1)), 0
  for _, ticket in ipairs(page) do
    if parse(redis.call('HGET', lock, ticket) or '0 0 0 0 ') <= up_to then
      remove(ticket)
      tell(lock, ticket, '0')
      evicted = evicted + 1
    end
  end
  settle()
  finish()
  return string.format('%d %d %d', evicted, up_to, #page == bound and skip + bound - evicted or -1)
end
