-- Ends leases, and gives back the active places that follow from them. States are those of the ids.
-- Returns the lines of the keys that these messages hold.
local function end_leases(q, ids, states)
  local lines = {}
  if q.wide then
    if q.settings.max_active and redis.call('ZCARD', q.leased) >= tonumber(q.settings.max_active) then
      local wake = import('wake')
      wake(q)
    end

    local n, find, match = 0, string.find, string.match
    for i = 1, #ids do
      local state = states[i]
      local labels = find(state, ' ', 1, true) and find(state, '#', 1, true) -- only a leased message has a space
      local line = labels and match(state, '^[1-7]([^,]*,[^,]+)', labels + 1)
      if line then
        n = n + 1
        lines[n] = line
      end
    end
    if redis.call('ZRANGEBYLEX', q.lines, '[a', '(b', 'LIMIT', '0', '1')[1] then
      local end_active = import('active')
      end_active(q, ids, states)
    end
  end
  redis.call('ZREM', q.leased, unpack(ids))
  return lines
end

return end_leases
