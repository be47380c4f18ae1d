local now = import('clock')
local join_turns = import('turns')

-- Gives each of some keys to the first message in its line, if that is due. Otherwise the key is free.
-- Every acknowledgement runs this, so it writes once for all, and spells the members of lib/members.lua itself.
local function pass_keys(q, lines)
  local free, waiting, holders, ready, turns, n = {}, {}, {}, {}, {}, 0
  local call, match = redis.call, string.match
  local any_pending = call('EXISTS', q.pending) == 1
  for i = 1, #lines do
    local line = lines[i]
    local member = call('ZRANGEBYLEX', q.lines, '[w' .. line .. ',', '(w' .. line .. '-', 'LIMIT', '0', '1')[1]
    local passed = false
    if member then
      local due, sequence, mask, priority, id = match(member, '^(............)(............)(.)([^,]*),(.*)', #line + 3)
      passed = tonumber(due, 16) <= now()
      if any_pending or not passed then
        local pending = sequence .. (call('HSTRLEN', q.messages, id) > 4096 and 'L' or 's') .. id
        if passed then
          call('ZREM', q.pending, pending)
        else -- it is pending, unless the clock has been set back since it was due
          passed = not call('ZSCORE', q.pending, pending)
        end
      end
      if passed then
        local turn = mask .. match(line, '^[^,]*')
        local holder = 'r' .. turn .. ',' .. priority .. due .. sequence .. ',' .. id
        n = n + 1
        waiting[n], turns[n], holders[2 * n - 1], ready[2 * n - 1] = member, turn, line, '0'
        holders[2 * n], ready[2 * n] = holder, holder
      end
    end
    if not passed then
      free[i - n] = line
    end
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
