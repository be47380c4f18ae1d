--include queue_record

-- Adds messages, given as id, envelope, id, envelope, and so on.
local function store(messages, pending, state, due, first, items)
  local sequence = redis.call('HINCRBY', state, '', int(#items / 2)) - #items / 2
  local records, members, score = {}, {}, int(due)
  for i = 1, #items, 2 do
    sequence = sequence + 1
    local record = string.format('%012x%012x', sequence, due) .. items[i + 1]
    records[i], records[i + 1] = items[i], record
    members[i], members[i + 1] = score, member_of(items[i], record)
  end
  redis.call('HSET', messages, unpack(records))
  redis.call('ZADD', pending, unpack(members))
  wake(messages, due, first)
end
