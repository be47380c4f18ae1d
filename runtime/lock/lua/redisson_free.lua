-- Deletes a lock and wakes its waiters. Redisson listens on sharded pub/sub on a cluster that has it,
-- and on plain pub/sub elsewhere. Either may be missing or forbidden.
local function free(lock, channel)
  redis.call('DEL', lock)
  redis.pcall('PUBLISH', channel, '0')
  redis.pcall('SPUBLISH', channel, '0')
end
