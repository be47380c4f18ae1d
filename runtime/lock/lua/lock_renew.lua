-- Makes a hold last for its lease from now.
-- KEYS: lock, holders, waiters    ARGV: lease, ticket
-- Refuses: "lost"
--include lock_holds

return function(keys, lease, ticket)
  local how = holds(keys, ticket)
  if not how then
    return false, 'lost'
  elseif how == 'alone' then
    redis.call('PEXPIRE', keys[1], lease)
    return
  end

  --include lock_keep
  redis.call('PEXPIREAT', lock, expires) -- a write that a full server allows, so it allows the rest
  keep(ticket, millis + lease)
  save()
end
