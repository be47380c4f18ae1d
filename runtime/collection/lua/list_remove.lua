-- Removes an element of a list. Redis removes only by value, so the element first becomes one that
-- no other equals, and is then looked for from the nearer end.
-- KEYS: list    ARGV: index, that unique value
-- Replies: the element    Refuses with: "range " and the length
--include list
return function(keys, index, unique)
  local list = open(keys[1])
  local at = position(list, index)
  if at < 0 or at >= list.length then
    return false, 'range ' .. int(list.length)
  end
  local direction = at < list.length / 2 and '1' or '-1'
  list.length = list.length - 1
  return redis.call('LINDEX', keys[1], index) or nil, function()
    redis.call('LSET', keys[1], index, unique)
    redis.call('LREM', keys[1], direction, unique)
  end
end
