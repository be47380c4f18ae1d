local int = import('int')
local due_messages = import('due_messages')

-- Returns the size of some records, unless one is missing, has labels or has been delivered before.
local function size_if_plain(records, states)
  local size, byte = 0, string.byte
  for i = 1, #records do
    local record = records[i]
    if states[i] or not record or byte(record, 25) == 35 then
      return nil
    end
    size = size + #record
  end
  return size
end

-- Moves up to `want` of the first due messages from the pending set to `claimed` (see lib/claimed.lua), as far
-- as they are not scheduled. Returns whether it left none that is due, or nil if it takes a wide call.
local function take_pending(q, claimed, want)
  local members, ids, records = due_messages(q, want, claimed.bytes)
  if not ids[1] then
    return true
  end
  local states = redis.call('HMGET', q.state, unpack(ids))
  local size = size_if_plain(records, states)
  if size and size < claimed.bytes then -- as in most claims
    claimed.ids, claimed.records, claimed.bytes = ids, records, claimed.bytes - size
  else
    local mask_of = import('record')
    local add = import('claimed')
    for i = 1, #ids do
      local mask = records[i] and mask_of(records[i])
      if mask and not q.wide then
        return nil
      end
      if mask and mask > 0 or claimed.bytes <= 0 then
        break
      end
      add(claimed, ids[i], records[i], states[i])
    end
  end
  if claimed.ids[1] then
    redis.call('ZREMRANGEBYRANK', q.pending, '0', int(#claimed.ids - 1))
  end
  return #claimed.ids == #members and #members < want
end

return take_pending
