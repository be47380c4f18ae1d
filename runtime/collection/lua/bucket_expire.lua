-- Sets or removes the expiry of a bucket's value.
-- KEYS: see bucket.lua    ARGV: milliseconds from now, or '0' for never    Replies: "0" if it is empty
--include bucket
return function(keys, ttl)
  if not read(open(keys)) then
    return '0'
  end
  return nil, function()
    if ttl == '0' then
      redis.call('PERSIST', keys[1])
    else
      redis.call('PEXPIRE', keys[1], ttl)
    end
  end
end
