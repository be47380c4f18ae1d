local wake = import('wake')
local parked, to_the_back = import('turns')

-- Gives back the places that messages have among their tenants' active ones, and puts the tenants that were
-- waiting for that back into the rotation. States are those of the ids.
local function end_active(q, ids, states)
  local turns, active, waiting = {}, {}, {}
  for i = 1, #ids do
    local turn = string.match(states[i], '^[^ ]* [^#]*#([1-7][^,]*)')
    if turn then
      local n = #turns + 1
      turns[n], active[n] = turn, 'a' .. turn .. ',' .. ids[i]
    end
  end
  if active[1] and redis.call('ZREM', q.lines, unpack(active)) > 0 then
    for i, score in ipairs(redis.call('ZMSCORE', q.turns, unpack(turns))) do
      waiting[#waiting + 1] = score and tonumber(score) >= parked and turns[i] or nil
    end
  end
  if waiting[1] then
    to_the_back(q, waiting, 'XX')
    wake(q)
  end
end

return end_active
