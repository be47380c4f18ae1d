-- Adds messages as members of a batch, all or none. It leaves out those whose ids the batch has had.
-- KEYS: all of a queue's; with a place, then the two of lib/producers.lua
-- ARGV: the batch, its keep, capacity or 0, the caller's place among the producers or "", what an id that is
--       taken outside the batch means ("" for ids that cannot be, "refuse" or "skip"), "" or the ticket, a space
--       and the id of the member that is calling, then items for lib/store.lua
-- Refuses: "sealed", "batch aborted", "duplicate", "full"; for a member's call to a sealed batch also "lost" and "aborted"
local now = import('clock')
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide, check_batch_keys = import('keys')
local earliest = import('wake')
local id_taken = import('taken')
local store = import('store')
local read_batch = import('batch_state')
local save_batch, plan_of = import('batches')
local open_batch, sweep_batches = import('batch_upkeep')

-- Returns the items whose ids are new to a batch, which may be nil.
local function new_items(q, b, plan, items)
  local members, had, seen, fresh = {}, {}, {}, {}
  if b then
    for i = 1, #items, 2 do
      members[#members + 1] = b.serial .. ':' .. items[i]
    end
    had = redis.call('ZMSCORE', q.batch_members, unpack(members))
  end
  for i = 1, #items, 2 do
    if not (had[(i + 1) / 2] or seen[items[i]] or plan.ids[items[i]]) then
      local n = #fresh
      fresh[n + 1], fresh[n + 2], seen[items[i]] = items[i], items[i + 1], true
    end
  end
  return fresh
end

-- Returns why a batch takes no member from a caller, or nil. A running member keeps its batch from ending, so it may add.
local function refusal(q, b, plan, caller)
  if b and b.was_aborted then
    return 'batch aborted'
  elseif not (plan.sealed or b and b.sealed) then
    return nil
  elseif caller == '' or not b or b.deadline > 0 then
    return 'sealed'
  end
  local standing = import('state')
  local ticket, id = string.match(caller, '^(%w+) (.*)')
  local now_is = standing(redis.call('HGET', q.state, id), ticket)
  return now_is ~= 'held' and now_is or nil
end

local function add_members(q, name, keep, plan, items)
  local b, members, count = read_batch(q, name) or open_batch(q, name, keep), {}, #items / 2
  store({ q }, now(), items)
  for i = 1, #items, 2 do
    members[i], members[i + 1] = '0', b.serial .. ':' .. items[i]
  end
  redis.call('ZADD', q.batch_members, unpack(members))
  b.total, plan.writes = b.total + count, plan.writes - 1
  save_batch(q, b)
  sweep_batches(q, 2 * count + 64)
end

return function(keys, name, keep, capacity, place, taken, caller, ...)
  local q = open_queue(keys, 'wide')
  local b, plan = read_batch(q, name), plan_of(q, name)
  local fresh, items, bytes = new_items(q, b, plan, { ... }), {}, 0
  spend(select('#', ...))
  if not fresh[1] then
    return
  end
  local reason = refusal(q, b, plan, caller)
  if reason then
    return false, reason
  end
  for i = 1, #fresh, 2 do
    if taken == '' or not id_taken(q, fresh[i]) then
      local n = #items
      items[n + 1], items[n + 2], bytes = fresh[i], fresh[i + 1], bytes + #fresh[i + 1]
    elseif taken == 'refuse' then
      return false, 'duplicate'
    end
  end
  local planned, notes = draft(q.messages, 'hash'), draft(q.state, 'hash')
  local count, room = #items / 2, capacity - redis.call('HLEN', q.messages) - (notes.growth or 0)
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
  spend(8 + 8 * count, bytes)

  -- A step of a commit has one member. Steps that follow each other to one batch are written as one.
  local id, before = items[1], notes.last_offer
  local joins = before and before.batch == name and planned[id] == nil
  planned[id], plan.ids[id], notes.growth = 'pending', true, (notes.growth or 0) + count
  if joins then
    local n = #before.items
    before.items[n + 1], before.items[n + 2] = id, items[2]
    return
  end
  q.first_due = earliest(q.pending)
  redis.call('HLEN', q.state)
  check_wide(q)
  if not b then
    check_batch_keys(q)
  end
  notes.last_offer, plan.writes = { batch = name, items = items }, plan.writes + 1
  return nil, function()
    add_members(q, name, keep, plan, items)
  end
end
