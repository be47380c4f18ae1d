-- Is queue_offer.lua for a queue with debounce: each message replaces those of its key that are not leased.
-- KEYS: all of a queue's; with a place, then the two of lib/producers.lua
-- ARGV: settings, when, what a taken id means, the caller's place among the producers or "", then items for lib/store.lua
-- Refuses: "duplicate", "full"
local now = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local due_of = import('due')
local earliest = import('wake')
local read_ready, range_of = import('members')
local first_offer, line_of = import('debounced')
local withdraw = import('withdraw')
local finish = import('finish')
local store = import('store')

-- Returns the ids that an offer to a line replaces, with the holder last. Only what came without debounce can make them many.
local function waiting_in(q, line)
  local from, to = range_of('w' .. line)
  local ids = redis.call('ZREVRANGEBYLEX', q.lines, to, from, 'LIMIT', '0', '16')
  for i, member in ipairs(ids) do
    ids[i] = string.match(member, '^[^,]*,[^,]*,[^,]*,(.*)')
  end
  local holder = redis.call('HGET', q.holders, line)
  holder = holder and read_ready(holder)
  if holder and not redis.call('ZSCORE', q.leased, holder) then
    ids[#ids + 1] = holder
  end
  return ids
end

-- Returns by how many messages some items grow the queue.
local function growth_of(q, items, planned, notes)
  local growth = 0
  notes.debounced = notes.debounced or {} -- by line, the id that will wait in it
  for i = 1, #items, 2 do
    local id, line = items[i], line_of(items[i + 1])
    local old = line and (notes.debounced[line] or waiting_in(q, line)[1])
    if not old or planned[old] ~= nil and planned[old] ~= 'pending' then
      growth = growth + 1
    end
    if line then
      notes.debounced[line] = id
    end
  end
  return growth
end

-- Ends a message that is not leased, if it is there. Returns its FIRST, unless it has started.
local function remove(q, id, outcome)
  local record = redis.call('HGET', q.messages, id)
  if record then
    local state = withdraw(q, id, record)
    finish(q, outcome, { id }, { state })
    spend(24, #record)
    return string.sub(state, 1, 2) == '0#' and first_offer(state) or nil
  end
end

local function add(q, when, id, body, replaces_id)
  local line, first = line_of(body), now()
  if line then
    redis.call('ZREMRANGEBYLEX', q.lines, range_of('d' .. line))
    for _, old in ipairs(waiting_in(q, line)) do
      first = math.min(first, remove(q, old, old == id and 'cancelled' or 'aborted') or first)
    end
  end
  if replaces_id then
    remove(q, id, 'cancelled')
  end
  -- A time in the past keeps the message's place, so that offers cannot starve their key behind a backlog.
  local due = due_of('+' .. q.settings.debounce)
  if q.settings.debounce_max then
    due = math.min(due, first + q.settings.debounce_max)
  end
  local labels_end = string.find(body, ';', 1, true)
  body = string.sub(body, 1, labels_end - 1) .. '*' .. int(first) .. string.sub(body, labels_end)
  store({ q }, when == '' and due or math.max(due, due_of(when)), { id, body })
end

return function(keys, settings, when, taken, place, ...)
  local q, width = open_queue(keys, settings)
  local items, planned, notes = { ... }, draft(q.messages, 'hash'), draft(q.state, 'hash')
  local size, found = redis.call('HLEN', q.messages), false
  q.first_due = earliest(q.pending)
  redis.call('HLEN', q.state)
  redis.call('ZCARD', q.leased)
  check_wide(q)
  if taken ~= '' then -- a step of Atomic has just one message, and so has a call with an id
    local id_taken = import('taken')
    found = id_taken(q, items[1])
    if found and not (found == 'pending' and taken == 'replace') then
      return taken == 'skip' and '', taken ~= 'skip' and 'duplicate' or nil
    end
  end
  if q.settings.capacity then
    local growth, room = growth_of(q, items, planned, notes), q.settings.capacity - size - (notes.growth or 0)
    growth = found and 0 or growth
    if place ~= '' then
      local leave_line, room_left = import('producers')
      local line, lapses = unpack(keys, width + 1)
      room = room_left(line, lapses, room, place)
      if room >= growth then
        leave_line(line, lapses, place)
      end
    end
    if growth > math.max(room, 0) then
      return false, 'full'
    end
    notes.growth = (notes.growth or 0) + growth
  end
  planned[items[1]] = 'pending'
  return nil, function()
    for i = 1, #items, 2 do
      add(q, when, items[i], items[i + 1], found)
      spend(16, #items[i + 1])
    end
  end
end
