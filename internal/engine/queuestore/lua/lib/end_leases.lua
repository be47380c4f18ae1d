-- Ends leases, and gives back the active places that follow from them. States are those of the ids.
-- Returns the lines of the keys that these messages hold.
local function end_leases(q, ids, states)
  local lines = {}
  if q.wide then
    if q.settings.max_active and redis.call('ZCARD', q.leased) >= tonumber(q.settings.max_active) then
      local wake = import('wake')
      wake(q)
    end

    local turns, active = {}, {}
    for i = 1, #ids do
      local mask, line, tenant, key = string.match(states[i], '^[^ ]* [^#]*#([1-7])(([^,]*),([^,]?)[^,]*)')
      if mask then
        local n = #turns + 1
        turns[n], active[n] = mask .. tenant, 'a' .. mask .. tenant .. ',' .. ids[i]
        lines[#lines + 1] = key ~= '' and line or nil
      end
    end
    if active[1] and redis.call('ZREM', q.lines, unpack(active)) > 0 then
      local unpark = import('turns')
      unpark(q, turns)
    end
  end
  redis.call('ZREM', q.leased, unpack(ids))
  return lines
end

return end_leases
