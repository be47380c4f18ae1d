local stamp = import('clock')

-- Returns the version of an object's local caches, and keeps it in existence so that every writer
-- announces its changes. One that has gone comes back as a new one, since writes may have passed unseen.
local function watch_version(changes)
  local version = redis.call('GET', changes)
  -- A server that refuses writes can still be read.
  if not version then
    redis.pcall('SET', changes, (stamp()), 'PX', '600000')
    return redis.call('GET', changes)
  elseif redis.call('PTTL', changes) < 400000 then
    redis.pcall('PEXPIRE', changes, '600000')
  end
  return version
end

return watch_version
