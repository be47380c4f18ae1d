local now = import('clock')
local join_turns = import('turns')

-- Gives each of some keys to the first message in its line, if that is due. Otherwise the key is free.
-- Every acknowledgement runs this, so it writes once for all, and spells the members of lib/members.lua itself.
local function pass_keys(q, lines)
  local free, waiting, holders, ready, turns = {}, {}, {}, {}, {}
  local any_pending = redis.call('EXISTS', q.pending) == 1
  for _, line in ipairs(lines) do
    local member = redis.call('ZRANGEBYLEX', q.lines, '[w' .. line .. ',', '(w' .. line .. '-', 'LIMIT', '0', '1')[1]
    local passed = false
    if member then
      local tenant, due, sequence, mask, priority, id = string.match(member, '^w([^,]*),[^,]*,(............)(............)(.)([^,]*),(.*)')
      passed = tonumber(due, 16) <= now()
      if any_pending or not passed then
        local pending = sequence .. (redis.call('HSTRLEN', q.messages, id) > 4096 and 'L' or 's') .. id
        if passed then
          redis.call('ZREM', q.pending, pending)
        else -- it is pending, unless the clock has been set back since it was due
          passed = not redis.call('ZSCORE', q.pending, pending)
        end
      end
      if passed then
        local n, holder = #waiting + 1, 'r' .. mask .. tenant .. ',' .. priority .. due .. sequence .. ',' .. id
        waiting[n], turns[n] = member, mask .. tenant
        holders[2 * n - 1], holders[2 * n], ready[2 * n - 1], ready[2 * n] = line, holder, '0', holder
      end
    end
    free[#free + 1] = not passed and line or nil
  end
  if free[1] then
    redis.call('HDEL', q.holders, unpack(free))
  end
  if waiting[1] then
    redis.call('ZADD', q.lines, unpack(ready))
    redis.call('ZREM', q.lines, unpack(waiting))
    redis.call('HSET', q.holders, unpack(holders))
    join_turns(q, turns)
  end
end

return pass_keys
