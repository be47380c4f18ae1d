-- Reports whether a journal's run has begun and not ended. A serial, unless it is empty, must be the run's.
local function under_way(journal, serial)
  local head, ending = unpack(redis.call('HMGET', journal, 'h', 'o'))
  return head and not ending and (serial == '' or string.match(head, ' (.*)') == serial)
end

return under_way
