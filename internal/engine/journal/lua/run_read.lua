-- Reads a page of a run's journal, and where its message is.
-- KEYS: a queue's up to state, or none; then the journal
-- ARGV: id, a cursor or "head" for only the fields that a run has once, the most bytes of each value or 0
-- Replies: with spaces between, the next cursor; the time; the count of news, or -1 if this is the last page; and
--          "leased", when the message is due, or "" if there is none or its keys were not given
-- Attaches: fields, each followed by its value and by how many bytes were cut off that, or ""
local now = import('clock')
local int = import('int')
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
  local journal, found, last = keys[#keys], {}, cut_at == '0' and math.huge or tonumber(cut_at)
  local function add(field, value)
    local n = #found
    found[n + 1], found[n + 2], found[n + 3] = field, value, ''
    if #value > last then
      found[n + 2], found[n + 3] = string.sub(value, 1, last), int(#value - last)
    end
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
  local news = cursor == '0' and '-1' or redis.call('HGET', journal, 'n') or '0'
  return cursor .. ' ' .. int(now()) .. ' ' .. news .. ' ' .. (keys[2] and place_of(keys, id) or ''), nil, found
end
