local now = import('clock')
local int = import('int')
local earliest, wake = import('wake')

-- Turns the bodies of items into records, numbered up to `last`. Returns the scores and members for the
-- pending set, and where the scheduled items are. Every offer runs this, so it spells lib/record.lua itself.
local function make_records(items, last, due, delayed)
  local members, scheduled, n = {}, {}, 0
  local format, byte = string.format, string.byte
  local score, due_text, number = int(due), format('%012x', due), last - #items / 2
  for i = 1, #items, 2 do
    number = number + 1
    local sequence, body = format('%012x', number), items[i + 1]
    local mark, mask = byte(body, 1, 2)
    local has_mask = mark == 35 and mask ~= 48
    items[i + 1] = sequence .. due_text .. body
    if has_mask then
      scheduled[#scheduled + 1] = i
    end
    if delayed or not has_mask then
      members[n + 1], members[n + 2], n = score, sequence .. (#body + 24 > 4096 and 'L' or 's') .. items[i], n + 2
    end
  end
  return members, scheduled
end

-- Adds messages to each of some queues. Items are an id, then any labels and the envelope as one string,
-- for each message; they are overwritten. A queue's `first_due` may hold what earliest(q.pending) returned.
local function store(queues, due, items)
  -- The queues get the same sequence numbers, so that each record is built only once.
  local count, last = #items / 2, 0
  for _, q in ipairs(queues) do
    q.sequence = redis.call('HINCRBY', q.state, '', int(count))
    last = math.max(last, q.sequence)
  end

  local delayed = due > now()
  local members, scheduled = make_records(items, last, due, delayed)
  for _, q in ipairs(queues) do
    if q.sequence < last then
      redis.call('HSET', q.state, '', int(last))
    end
    redis.call('HSET', q.messages, unpack(items))
    if members[1] then
      if due < (q.first_due or earliest(q.pending)) then
        wake(q)
      end
      redis.call('ZADD', q.pending, unpack(members))
    end
  end

  if scheduled[1] then
    local read_record = import('members')
    local file_due, file_delayed = import('lines')
    for n, i in ipairs(scheduled) do
      scheduled[n] = read_record(items[i], items[i + 1])
    end
    for _, q in ipairs(queues) do
      if delayed then
        file_delayed(q, scheduled)
      else -- only messages that were delayed stand in a line that has no holder
        file_due(q, scheduled, redis.call('EXISTS', q.pending) == 0, due == now() and string.format('%012x', due + 1))
      end
    end
  end
end

return store
