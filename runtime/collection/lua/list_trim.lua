-- Keeps a range of a list.
-- KEYS: list    ARGV: first index, last index
--include list
return function(keys, first, last)
  local list = open(keys[1])
  first, last = math.max(position(list, first), 0), math.min(position(list, last), list.length - 1)
  list.length = math.max(last - first + 1, 0)
  return nil, function()
    if first > last then
      redis.call('UNLINK', keys[1])
    else
      redis.call('LTRIM', keys[1], int(first), int(last))
    end
  end
end
