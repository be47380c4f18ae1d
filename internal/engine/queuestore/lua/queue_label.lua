-- Gives labels to waiting messages that came without them, or with fewer, and files them.
-- KEYS: all of a queue's    ARGV: for each message its id, the first 24 bytes of its record, and the labels
-- A message that has changed since it was read is left alone.
local now = import('clock')
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local pending_member, mask_of, labels_of = import('record')
local read_record = import('members')
local file_due, release_key = import('lines')
local status = import('status')
local withdraw = import('withdraw')

return function(keys, ...)
  local q, items, unfiled = open_queue(keys, 'wide'), { ... }, {}
  check_wide(q)
  redis.call('PERSIST', q.messages) -- a write that a full server allows, so it allows the rest
  for i = 1, #items, 3 do
    local id, head, labels = unpack(items, i, i + 2)
    local record = status(q, draft(q.messages, 'hash'), id) == 'pending' and redis.call('HGET', q.messages, id)
    if record and string.sub(record, 1, 24) == head and (mask_of(record) or 0) < mask_of(head .. labels) then
      if tonumber(redis.call('ZSCORE', q.pending, pending_member(id, record)) or 0) <= now() then
        local _, was = withdraw(q, id, record, true)
        local old = labels_of(record)
        if old ~= '' then -- it keeps its retention and its batch
          labels = string.match(labels, '^[^,]*,[^,]*,[^,]*') .. string.match(old, ',[^,]*,[^,]*,[^,]*$')
        end
        record = head .. labels .. string.sub(record, 25 + #old)
        redis.call('HSET', q.messages, id, record)
        local m = read_record(id, record)
        if was then
          if was.line ~= m.line then
            release_key(q, was)
          end
          file_due(q, { m })
        else
          unfiled[#unfiled + 1] = m
        end
      end
    end
    spend(16, #(record or ''))
  end
  if unfiled[1] then
    file_due(q, unfiled)
  end
end
