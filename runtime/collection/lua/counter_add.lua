-- Adds to a counter.
-- KEYS: counter    ARGV: as for add in sum.lua    Replies: the sum    Refuses: as add does
--include sum
return function(keys, ...)
  local counter = draft(keys[1], 'string')
  local sum, reason = add(counter.value or not counter.cleared and redis.call('GET', keys[1]) or '0', ...)
  if not sum then
    return false, reason
  end
  counter.value = sum
  return sum, function()
    redis.call('SET', keys[1], sum)
  end
end
