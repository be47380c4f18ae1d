-- Gives a load marker back. It wakes the waiters even if the marker is gone, since Clear does not.
-- KEYS: loads    ARGV: field, ticket
--include marker
return function(keys, field, ticket)
  local _, owner = parse_marker(redis.call('HGET', keys[1], field))
  if owner == ticket then
    redis.call('HDEL', keys[1], field)
  end
  redis.pcall('PUBLISH', keys[1] .. ':' .. field, '')
end
