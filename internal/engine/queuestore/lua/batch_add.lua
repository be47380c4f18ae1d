-- Adds messages as members of a batch, all or none. It leaves out those whose ids the batch has had.
-- KEYS: all of a queue's; with a place, then the two of lib/producers.lua
-- ARGV: the batch, its keep, capacity or 0, the caller's place among the producers or "", what an id that is
--       taken outside the batch means ("" for ids that cannot be, "refuse" or "skip"), then items for lib/store.lua
-- Refuses: "sealed", "duplicate", "full"
local now = import('clock')
local spend = import('budget')
local open_queue, check_wide, check_batch_keys = import('keys')
local earliest = import('wake')
local id_taken = import('taken')
local store = import('store')
local read_batch = import('batch_state')
local save_batch = import('batches')
local open_batch, sweep_batches = import('batch_upkeep')

-- Returns the items whose ids are new to a batch, which may be nil.
local function new_items(q, b, items)
  local members, had, seen, fresh = {}, {}, {}, {}
  if b then
    for i = 1, #items, 2 do
      members[#members + 1] = b.serial .. ':' .. items[i]
    end
    had = redis.call('ZMSCORE', q.batch_members, unpack(members))
  end
  for i = 1, #items, 2 do
    if not had[(i + 1) / 2] and not seen[items[i]] then
      local n = #fresh
      fresh[n + 1], fresh[n + 2], seen[items[i]] = items[i], items[i + 1], true
    end
  end
  return fresh
end

return function(keys, name, keep, capacity, place, taken, ...)
  local q = open_queue(keys, 'wide')
  local b = read_batch(q, name)
  local fresh, items, bytes = new_items(q, b, { ... }), {}, 0
  spend(select('#', ...))
  if not fresh[1] then
    return
  elseif b and b.sealed then
    return false, 'sealed'
  end
  for i = 1, #fresh, 2 do
    if taken == '' or not id_taken(q, fresh[i]) then
      local n = #items
      items[n + 1], items[n + 2], bytes = fresh[i], fresh[i + 1], bytes + #fresh[i + 1]
    elseif taken == 'refuse' then
      return false, 'duplicate'
    end
  end
  local count, room = #items / 2, capacity - redis.call('HLEN', q.messages)
  if place ~= '' then
    local leave_line, room_left = import('producers')
    local line, lapses = unpack(keys, #keys - 1)
    room = room_left(line, lapses, room, place)
    if room >= count then
      leave_line(line, lapses, place)
    end
  end
  if count == 0 then
    return
  elseif capacity ~= '0' and room < count then
    return false, 'full'
  end
  q.first_due = earliest(q.pending)
  redis.call('HLEN', q.state)
  check_wide(q)
  if not b then
    check_batch_keys(q)
    b = open_batch(q, name, keep)
  end

  store({ q }, now(), items)
  local members = {}
  for i = 1, #items, 2 do
    members[i], members[i + 1] = '0', b.serial .. ':' .. items[i]
  end
  redis.call('ZADD', q.batch_members, unpack(members))
  b.total = b.total + count
  save_batch(q, b)
  sweep_batches(q, 2 * count + 64)
  spend(8 + 8 * count, bytes)
end
