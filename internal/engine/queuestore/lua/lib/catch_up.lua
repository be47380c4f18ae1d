local now = import('clock')
local int = import('int')
local spend = import('budget')
local check_wide = import('keys')
local store = import('store')
local mask_of = import('record')
local count_behind, set_cursor = import('history')
local tend, begin = import('tend')

local most = 512 -- messages in a step, but for the rest of an entry

-- A load is messages on their way to a queue. Those that are `due` together are stored at once.
local function flush(load)
  local items, seen = load.items, {}
  if not items[1] then
    return
  end
  -- An id may have been used again after its message had ended, and this group may not be that far.
  for i, taken in ipairs(redis.call('HMGET', load.q.messages, unpack(load.ids))) do
    local id = load.ids[i]
    if taken or seen[id] then
      items[2 * i - 1] = id .. '@' .. int(load.numbers[i])
    end
    seen[id] = true
  end
  store({ load.q }, load.due, items)
  spend(8)
  load.ids, load.numbers, load.items = {}, {}, {}
end

-- Adds a message to a load, and reports whether the step has done enough.
local function add(load, id, number, due, body)
  if due ~= load.due or #load.ids == most then
    flush(load)
  end
  local n = #load.ids + 1
  load.due, load.count = due, load.count + 1
  load.ids[n], load.numbers[n], load.items[2 * n - 1], load.items[2 * n] = id, number, id, body
  return spend(string.byte(body) == 35 and 10 or 2, #body) or load.count >= most
end

-- Reports whether an early message that is pending also stands in the line of its key.
local function in_line(h, id, record)
  local read_record, waiting_member = import('members')
  local m = (mask_of(record) or 0) > 0 and read_record(id, record)
  return m and m.line and redis.call('ZSCORE', h.early_lines, waiting_member(m))
end

-- Loads some early messages. The lines come first, which have each key's in order, and then the rest.
local function load_early(h, cursor, load)
  local lined, full = redis.call('ZCARD', h.early_lines), false
  local key, rank = h.early_lines, cursor.rank
  if rank >= lined then
    key, rank = h.early_pending, rank - lined
  end
  local members = redis.call('ZRANGE', key, int(rank), int(rank + most - 1))
  for _, member in ipairs(members) do
    local id = string.sub(member, 14)
    if key == h.early_lines then
      id = string.match(member, '^r[^,]*,[^,]*,(.*)') or string.match(member, '^[^,]*,[^,]*,[^,]*,(.*)')
    end
    local record = redis.call('HGET', h.early, id)
    cursor.rank, full = cursor.rank + 1, spend(2)
    if record and (key == h.early_lines or not in_line(h, id, record)) then
      cursor.left = cursor.left - 1
      full = add(load, id, 0, tonumber(string.sub(record, 13, 24), 16), string.sub(record, 25))
    end
    if full then
      break
    end
  end
  cursor.left = members[1] and math.max(cursor.left, 0) or 0
  return full
end

-- Removes the waiting message that a message with the same id was published to replace.
local function make_way(load, id)
  flush(load)
  local q = load.q
  local record = not redis.call('ZSCORE', q.leased, id) and redis.call('HGET', q.messages, id)
  if record then
    local withdraw = import('withdraw')
    local finish = import('finish')
    finish(q, 'cancelled', { id }, { (withdraw(q, id, record)) })
    spend(16, #record)
  end
end

-- Loads the next entry. It is read alone, as any may be large.
local function load_entry(h, cursor, load)
  local entry = redis.call('XRANGE', h.log, int(cursor.time) .. '-' .. int(cursor.count + 1), '+', 'COUNT', '1')[1]
  if not entry then
    cursor.count = h.count
    return true
  end
  local time, count = string.match(entry[1], '(%d+)-(%d+)')
  local fields, full = entry[2], spend(3)
  local due = math.max(tonumber(fields[2]) or 0, now())
  if fields[1] == 'replace' then
    make_way(load, fields[3])
  end
  for i = 3, #fields, 2 do
    cursor.count = cursor.count + 1
    full = add(load, fields[i], cursor.count, due, fields[i + 1])
  end
  cursor.time, cursor.count = tonumber(time), tonumber(count)
  return full
end

-- Fails if a key that loading writes has the wrong type.
local function check_types(q)
  redis.call('HLEN', q.messages)
  redis.call('ZCARD', q.pending)
  redis.call('HLEN', q.state)
  redis.call('ZCARD', q.leased)
  check_wide(q)
end

-- Moves a group's cursor on by one step. At the end of the history the cursor goes, and publishers take over.
local function catch_up(h, q, group, cursor)
  local load, full = { q = q, count = 0, ids = {}, numbers = {}, items = {} }, false
  begin(h)
  while not full and count_behind(h, cursor) > 0 do
    full = (cursor.left > 0 and load_early or load_entry)(h, cursor, load)
  end
  flush(load)
  set_cursor(h, group, count_behind(h, cursor) > 0 and cursor or nil)
  tend(h)
end

return catch_up, check_types
