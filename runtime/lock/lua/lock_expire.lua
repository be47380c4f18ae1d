-- Makes a lock and its indexes expire together: an index that went first would strand its entries.
local function expire(keys, ends)
  for i = 1, 3 do
    redis.call('PEXPIREAT', keys[i], ends)
  end
end
