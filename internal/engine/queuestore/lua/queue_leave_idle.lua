-- Says that a client no longer waits for messages.
-- KEYS: the queue's idle clients    ARGV: its channel for wake-ups, the client
local leave_idle = import('idle')

return function(keys, channel, client)
  local idle = unpack(keys)
  leave_idle(idle, channel, client, false, false)
end
