-- Adds values at one end of a list.
-- KEYS: list    ARGV: "RPUSH" or "LPUSH", values
--include list
return function(keys, command, ...)
  local list, values = open(keys[1]), { ... }
  list.length = list.length + #values
  return nil, function()
    redis.call(command, keys[1], unpack(values))
  end
end
