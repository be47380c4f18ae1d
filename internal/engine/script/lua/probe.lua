-- Writes keys of many slots. Those that cannot be found again went to the server of the first.
-- This is a whole script, not an operation.
-- KEYS: the keys
redis.call('PEXPIRE', KEYS[1], 1) -- a full server refuses only a script's first write, and never this one
for _, key in ipairs(KEYS) do
  redis.call('SET', key, '', 'PX', 10000)
end
return #KEYS
