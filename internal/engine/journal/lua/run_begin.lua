-- Begins the journal of a run. It is a step of the commit that adds the run's message.
-- KEYS: journal    ARGV: serial
-- Refuses: "duplicate"
local now = import('clock')
local int = import('int')
local draft = import('draft')

return function(keys, serial)
  local planned = draft(keys[1], 'hash')
  if planned.begun or redis.call('EXISTS', keys[1]) == 1 then
    return false, 'duplicate'
  end
  planned.begun = true
  return nil, function()
    redis.call('HSET', keys[1], 'h', int(now()) .. ' ' .. serial)
  end
end
