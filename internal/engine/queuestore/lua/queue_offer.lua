-- Adds messages to a queue, or to the queue of each group of a topic.
-- KEYS: those of each queue, up to state or all; for a topic or one of its groups, then the topic's groups,
--       or with the setting `history` all keys of lib/history.lua;
--       for a producer that would wait for room, then the two keys of lib/producers.lua
-- ARGV: settings, when, what a taken id means ("" for ids that cannot be, "refuse", "skip" or "replace"), the caller's
--       standing, then items for lib/store.lua. The standing is the groups that the caller knows of, or "=" and
--       the one group, or its place among the producers.
-- Refuses: "duplicate", "full", "no group", or "groups " and the groups there are
local draft = import('draft')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local due_of = import('due')
local earliest = import('wake')
local store = import('store')

-- Returns a queue's notes: what the steps of a commit know of it, and by how many they grow it.
local function notes_of(q, is_first)
  local notes = draft(q.state, 'hash')
  if not notes.size then
    notes.size, notes.first_due = redis.call('HLEN', q.messages), earliest(q.pending)
    if not is_first then
      redis.call('HLEN', q.state) -- the first queue's is checked by the first write
    end
    spend(8)
  end
  check_wide(q)
  q.first_due = notes.first_due
  return notes
end

-- Adds a step's one message to the offer of an earlier step.
local function join(offer, id, body)
  local n = #offer.items
  offer.items[n + 1], offer.items[n + 2] = id, body
end

return function(keys, settings, when, taken, standing, ...)
  local first, width = open_queue(keys, settings, 3)
  local capacity = first.settings.capacity
  if first.settings.topic then
    -- Steps that follow each other to one topic share their table of keys, and need no look at each group.
    local before = draft(first.state, 'hash').last_offer
    if before and before.keys == keys and before.when == when and taken == '' then
      spend(#before.queues * (first.wide and 8 or 2), #before.queues * #select(2, ...))
      return join(before, ...)
    end
    local check_groups = import('groups')
    local reason = check_groups(keys[#keys], standing)
    if reason then
      return false, reason
    end
  end

  local items, queues, all_notes, replaced = { ... }, {}, {}, nil
  local id, count = items[1], #items / 2 -- a step of Atomic has just one message, and so has a call with an id
  local history, cursors
  if first.settings.history then
    local open_history = import('history')
    local cursors_of, awaits = import('append')
    history = open_history(keys, #keys, first.settings.retain)
    cursors = cursors_of(history)
    if taken ~= '' and awaits(history, cursors, id) and taken ~= 'replace' then
      return taken == 'skip' and '', taken ~= 'skip' and 'duplicate' or nil
    end
    spend(4, #items[2])
  end
  for k = 1, math.floor((history and #keys - 8 or #keys) / width) do
    local q = k == 1 and first or open_queue(keys, settings, 3, (k - 1) * width + 1)
    local notes = notes_of(q, k == 1 and not history)
    queues[k], all_notes[k] = q, notes
    if history then
      q.behind = cursors[k]
    end
    if taken ~= '' and not (q.behind and taken == 'replace') then
      local id_taken = import('taken')
      local found = id_taken(q, id)
      if found == 'pending' and taken == 'replace' then
        redis.call('ZCARD', q.leased)
        q.replaces, replaced = true, true
      elseif found then
        return taken == 'skip' and '', taken ~= 'skip' and 'duplicate' or nil
      end
    end
    if capacity and not q.replaces then
      local room = capacity - notes.size - (notes.growth or 0)
      if standing ~= '' then
        local leave_line, room_left = import('producers')
        local line, lapses = unpack(keys, width + 1)
        room = room_left(line, lapses, room, standing)
        if room >= count then -- such a call is no step of a commit, so nothing can refuse it now
          leave_line(line, lapses, standing)
        end
      end
      if room < count then
        return false, 'full'
      end
    end
  end

  -- Steps that add to the same queues in the same way, one after another, are written as one.
  local offer = all_notes[1].last_offer
  local joins = offer and not replaced and offer.when == when and offer.width == width and #offer.queues == #queues
    and offer.history == history and not (history and (offer.replacing or taken == 'replace'))
  for k, q in ipairs(queues) do
    local planned, notes = draft(q.messages, 'hash'), all_notes[k]
    joins = joins and notes.last_offer == offer and planned[id] == nil
    planned[id], notes.growth = 'pending', (notes.growth or 0) + (q.replaces and 0 or count)
  end
  spend(#queues * count * (queues[1].wide and 8 or 2), #queues * #items[2])
  offer = joins and offer or { keys = keys, when = when, width = width, queues = queues, items = items }
  if history and taken ~= '' then
    offer.given = offer.given or {}
    offer.given[#offer.given + 1] = id
  end
  if joins then
    offer.keys = keys
    return join(offer, ...)
  end
  if history then
    offer.history, offer.replacing = history, taken == 'replace'
  end
  for _, notes in ipairs(all_notes) do
    notes.last_offer = offer
  end

  return nil, function()
    if replaced then
      local withdraw = import('withdraw')
      local finish = import('finish')
      for _, q in ipairs(queues) do
        if q.replaces then
          finish(q, 'cancelled', { id }, { (withdraw(q, id, redis.call('HGET', q.messages, id))) })
        end
      end
    end
    if history then
      local append = import('append')
      queues = append(history, offer, due_of(when))
    end
    if queues[1] then
      store(queues, due_of(when), items)
    end
  end
end
