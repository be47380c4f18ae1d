-- Makes a lock last for at least lease. Holds that re-entered share the key, so none may shorten it.
local function extend(lock, lease)
  if redis.call('PTTL', lock) < tonumber(lease) then
    redis.call('PEXPIRE', lock, lease)
  end
end
