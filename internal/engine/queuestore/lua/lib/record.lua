-- A record is a sequence number and a due time, as 12 hex digits each, any labels, then the envelope.
-- Labels are "#MASK TENANT,KEY,PRIORITY,KEEP,DEDUPE,BATCH;" without the space. MASK is one digit, the
-- sum of 4 for order_by, 2 for fair_by and 1 for priority_by. A message is scheduled unless that is 0.
-- lib/debounced.lua says what a debounced message has for a batch.
-- BATCH is ">" for a job that a workflow has called; see lib/reply.lua.

-- Returns a message's member of the pending set: its sequence number, which breaks ties, a letter
-- that says whether the record is large, and its id.
local function pending_member(id, record)
  return string.sub(record, 1, 12) .. (#record > 4096 and 'L' or 's') .. id
end

-- Returns the mask of a record's labels, or nil if it has none.
local function mask_of(record)
  local mark, digit = string.byte(record, 25, 26)
  return mark == 35 and digit - 48 or nil
end

-- Returns a record's labels, or "".
local function labels_of(record)
  return string.byte(record, 25) == 35 and string.sub(record, 25, (string.find(record, ';', 25, true))) or ''
end

return pending_member, mask_of, labels_of
