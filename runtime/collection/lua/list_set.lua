-- Replaces an element of a list.
-- KEYS: list    ARGV: index, value    Refuses with: "range " and the length
--include list
return function(keys, index, value)
  local list = open(keys[1])
  local at = position(list, index)
  if at < 0 or at >= list.length then
    return false, 'range ' .. int(list.length)
  end
  return nil, function()
    redis.call('LSET', keys[1], index, value)
  end
end
