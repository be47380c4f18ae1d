-- Sets or removes the time at which a whole map ends.
-- KEYS: see map.lua    ARGV: milliseconds from now, or '0' for never
--include map
return function(keys, ttl)
  local map = open(keys)
  redis.call('HLEN', keys[1]) -- PEXPIREAT would accept a key of any type
  map.deadline = ttl ~= '0' and int(now() + tonumber(ttl))
  return nil, function()
    redis.call('DEL', keys[4])
    settle(map, 0)
  end
end
