local now = import('clock')
local int = import('int')

-- Reads up to `most` pending messages that are due, and stops after the large record that passes `bytes`.
-- Returns their members, ids and records.
local function due_messages(q, most, bytes)
  local members, ids = redis.call('ZRANGEBYSCORE', q.pending, '-inf', int(now()), 'LIMIT', '0', int(most)), {}
  local sub, byte = string.sub, string.byte
  for i = 1, #members do
    ids[i] = sub(members[i], 14)
    if byte(members[i], 13) == 76 then -- L
      bytes = bytes - redis.call('HSTRLEN', q.messages, ids[i])
      if bytes <= 0 then
        break
      end
    end
  end
  return members, ids, ids[1] and redis.call('HMGET', q.messages, unpack(ids)) or ids
end

return due_messages
