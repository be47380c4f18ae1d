-- Deletes a map with its expiry, and overtakes every load.
-- KEYS: see map.lua
return function(keys)
  local map = draft(keys[1], 'hash')
  map.keys, map.values, map.ends, map.cleared, map.deadline = keys, {}, {}, true, false
  return nil, function()
    redis.call('UNLINK', unpack(keys))
  end
end
