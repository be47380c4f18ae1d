-- Extends the lease of a load marker, and never shortens it.
-- KEYS: loads    ARGV: field, ticket, lease    Refuses with: "gone"
--include marker
return function(keys, field, ticket, lease)
  local ends, owner = parse_marker(redis.call('HGET', keys[1], field))
  if owner ~= ticket then
    return false, 'gone'
  end
  mark(keys[1], field, ticket, math.max(tonumber(lease), ends - now()))
end
