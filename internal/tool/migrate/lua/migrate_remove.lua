-- Deletes keys.
-- KEYS: any, in one slot
return function(keys)
  redis.call('UNLINK', unpack(keys))
end
