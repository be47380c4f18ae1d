-- A queue is five keys: messages, pending, state, leased and dead.
--
-- messages maps an id to its record: sequence and due time, as 12 hex digits each, then the envelope.
-- pending holds the ready and the delayed, scored by when they can be claimed. A member is the
-- sequence, which breaks ties, a letter that says whether the record is large, and the id.
-- state maps an id to its attempts so far, followed by " TICKET" while it is leased, or by "!" if
-- its last lease expired. Its empty field is the last sequence.

local function member_of(id, record)
  return string.sub(record, 1, 12) .. (#record > 4096 and 'L' or 's') .. id
end

-- Returns the time that "" (now), "+DELAY" or "@TIME" stands for. It is never early, or in the past.
local function due_of(when)
  local millis = now()
  if when == '' then
    return millis
  end
  local n = tonumber(string.sub(when, 2))
  return string.sub(when, 1, 1) == '+' and millis + 1 + n or math.max(millis, n)
end

-- Returns when the first pending message can be claimed.
local function first_due(pending)
  return tonumber(redis.call('ZRANGE', pending, '0', '0', 'WITHSCORES')[2] or 2 ^ 53)
end

-- Consumers sleep until the first message is due, so only an earlier one needs to wake them.
local function wake(messages, due, first)
  if due < first then
    redis.pcall('PUBLISH', messages .. '/wake', '')
  end
end
