-- Gives this server's vote to a ticket. The key is a string, "TICKET SINCE PID HOST".
-- KEYS: lock    ARGV: ticket, lease, "PID HOST"
-- Refuses: "TICKET MILLISECONDS", of the one that has the vote and for how long
return function(keys, ticket, lease, who)
  if redis.call('SET', keys[1], string.format('%s %d %s', ticket, now(), who), 'NX', 'PX', lease) then
    return
  end
  local owner = string.match(redis.call('GET', keys[1]), '^%S*')
  if owner == ticket then
    redis.call('PEXPIRE', keys[1], lease)
    return
  end
  local left = redis.call('PTTL', keys[1])
  return false, owner .. ' ' .. int(left < 0 and lease or left + 1)
end
