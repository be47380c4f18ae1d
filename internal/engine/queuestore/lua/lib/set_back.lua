local now = import('clock')

-- After Redis's clock has been set back, a new message would sort before those of its key that were due already.

-- Returns the due time of the last of some waiting members that is not delayed, or nil. They come last first.
local function last_due(q, members)
  for _, member in ipairs(members) do
    local due, sequence, id = string.match(member, '^[^,]*,[^,]*,(............)(............)[^,]*,(.*)')
    local scores = redis.call('ZMSCORE', q.pending, sequence .. 's' .. id, sequence .. 'L' .. id)
    if not (scores[1] or scores[2]) then
      return tonumber(due, 16)
    end
  end
end

-- Gives a message that has just been stored the due time of those ahead of it, which are `members` and any holder.
-- Returns that time, or 0 unless it is in the future, and the message as it is now.
local function keep_behind(q, m, members, at_least)
  local due = math.max(last_due(q, members) or 0, at_least)
  if due > now() then
    local record, text = redis.call('HGET', q.messages, m.id), string.format('%012x', due)
    redis.call('HSET', q.messages, m.id, string.sub(record, 1, 12) .. text .. string.sub(record, 25))
    local position = text .. string.sub(m.position, 13)
    return due, { id = m.id, mask = m.mask, turn = m.turn, line = m.line, priority = m.priority, position = position }
  end
  return 0, m
end

return keep_behind
