-- Reads a page of a run's journal, and where its message is.
-- KEYS: a queue's, up to state, then the journal
-- ARGV: id, a cursor or "head" for only the fields that a run has once, the most bytes of each value or 0
-- Replies: the next cursor, the time, the count of news, "leased" or when the message is due or "" if there is none
-- Attaches: fields, each followed by its value and the whole size of that
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local pending_member = import('record')

local head = { 'h', 'c', 'x', 'o', 'y' }

local function place_of(keys, id)
  local messages, pending, state = unpack(keys)
  if string.find(redis.call('HGET', state, id) or '', ' ', 1, true) then
    return 'leased'
  end
  local record = redis.call('HGET', messages, id)
  return record and int(tonumber(redis.call('ZSCORE', pending, pending_member(id, record)) or 0)) or ''
end

return function(keys, id, cursor, cut_at)
  local journal, found, last = keys[4], {}, cut_at == '0' and -1 or tonumber(cut_at)
  local function add(field, value)
    local n = #found
    found[n + 1], found[n + 2], found[n + 3] = field, string.sub(value, 1, last), int(#value)
    return spend(1, #value)
  end
  if cursor == 'head' then
    for i, value in ipairs(redis.call('HMGET', journal, unpack(head))) do
      if value then
        add(head[i], value)
      end
    end
    cursor = '0'
  else
    repeat
      local page, full = redis.call('HSCAN', journal, cursor, 'COUNT', '16'), false
      for i = 1, #page[2], 2 do
        full = add(page[2][i], page[2][i + 1])
      end
      cursor = page[1]
    until cursor == '0' or full
  end
  return pack({ cursor, int(now()), redis.call('HGET', journal, 'n') or '0', place_of(keys, id) }), nil, found
end
