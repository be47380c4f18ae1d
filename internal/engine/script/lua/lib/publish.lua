-- Wakes the listeners of a sharded notify.Channel. `reach` is the caller's Hub.Reach: on a Cluster, the
-- message stays within the shard if the server allows that. This is a hint, so it may fail.
local function publish(channel, message, reach)
  if reach ~= 'shard' or type(redis.pcall('SPUBLISH', channel, message)) ~= 'number' then
    redis.pcall('PUBLISH', channel, message)
  end
end

return publish
