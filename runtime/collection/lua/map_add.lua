-- Adds to an entry of a numeric map. The ttl is for an entry that was absent.
-- KEYS: see map.lua    ARGV: field, ttl, then as for add in sum.lua
-- Replies: the sum    Refuses: as add does
--include map
--include sum
return function(keys, field, ttl, ...)
  local map = open(keys)
  local stored = read(map, field)
  local sum, reason = add(stored or '0', ...)
  if not sum then
    return false, reason
  end
  return sum, stage(map, field, sum, not stored and ttl or nil)
end
