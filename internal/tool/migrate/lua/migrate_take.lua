-- Renames keys, so that no writer of the old schema reaches them any more.
-- KEYS: each key, followed by its new name    ARGV: "1" to take their TTLs away
return function(keys, persist)
  for i = 1, #keys, 2 do
    if redis.call('EXISTS', keys[i]) == 1 then
      redis.call('RENAMENX', keys[i], keys[i + 1])
    end
    if persist == '1' then
      redis.call('PERSIST', keys[i + 1])
    end
  end
end
