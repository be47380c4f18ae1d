-- Adds a signal to a run that has not ended, and resumes the run if it waits for that signal.
-- KEYS: all of a queue's, then the journal    ARGV: settings, id, serial, the most entries, the signal's name, its value
-- Refuses: "absent", "full"
local now = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')
local open_queue = import('keys')
local resume = import('resume')
local under_way = import('under_way')

return function(keys, settings, id, serial, most, name, value)
  local q, journal = open_queue(keys, settings), keys[#keys]
  local planned = draft(journal, 'hash')
  if not planned.begun and not under_way(journal, serial) then
    return false, 'absent'
  end
  local count, signals = unpack(redis.call('HMGET', journal, 'c', 'w'))
  local awaited = string.find(signals or '', ',' .. name .. ',', 1, true)
  planned.growth = (planned.growth or 0) + 1
  -- The signal that a wait receives becomes that wait's entry, so it needs no room.
  if (count or 0) + planned.growth > most + (awaited and 1 or 0) then
    return false, 'full'
  end
  redis.call('HLEN', q.messages)
  redis.call('ZCARD', q.pending)
  return nil, function()
    redis.call('HSET', journal, 'm' .. int(redis.call('HINCRBY', journal, 'n', '1')), int(now()) .. ' ' .. name .. ' ' .. value)
    redis.call('HINCRBY', journal, 'c', '1')
    if awaited then
      resume(q, id)
    end
    spend(12, #value)
  end
end
