-- Reads messages of one state, and writes nothing.
-- KEYS: all of a queue's
-- ARGV: the state, a cursor or "", how many to skip, how many to read, the most bytes of an envelope or 0,
--       and perhaps a tenant and a key, as labels spell them, to which the scheduled messages are narrowed
-- Replies: how many are still to be skipped, and the cursor to go on from or ""
-- Attaches: for each message its id, time, state, labels, envelope, the envelope's whole size,
--           why it died, and its sequence number
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue = import('keys')
local pending_member, labels_of = import('record')
local rank_after = import('rank')

local function attach(page, id, time, state, labels, envelope, reason, sequence)
  local size = #envelope
  envelope = page.cut > 0 and string.sub(envelope, 1, page.cut) or envelope
  for _, field in ipairs({ id, time, state, labels, envelope, int(size), reason, sequence }) do
    page.fields[#page.fields + 1] = field
  end
  page.count = page.count - 1
  return spend(6, size) or page.count == 0
end

-- Returns the bounds of the ranges of `q.lines` that hold the messages of a key, of a tenant, or of all.
local function scheduled_ranges(q, tenant, key)
  local function starting(prefix)
    return { '[' .. prefix .. ',', '(' .. prefix .. '-' }
  end
  if key then
    local holder = redis.call('HGET', q.holders, tenant .. ',' .. key) or 'r'
    return { { '[' .. holder, '[' .. holder }, starting('w' .. tenant .. ',' .. key) }
  elseif tenant then -- under each mask that has a tenant
    return {
      starting('r2' .. tenant), starting('r3' .. tenant), starting('r6' .. tenant), starting('r7' .. tenant), starting('w' .. tenant),
    }
  end
  return { { '[r', '+' } }
end

-- A part is a range of ranks in a sorted set, with the function that finds the id in a member.
local function parts_of(q, state, tenant, key)
  local function after_head(member)
    return string.sub(member, 14)
  end
  local expired, due = redis.call('ZCOUNT', q.leased, '-inf', '(' .. int(now())), redis.call('ZCOUNT', q.pending, '-inf', int(now()))
  if state == 'leased' then
    return { { key = q.leased, from = expired, to = redis.call('ZCARD', q.leased), id = tostring } }
  elseif state == 'delayed' then
    return { { key = q.pending, from = due, to = redis.call('ZCARD', q.pending), id = after_head } }
  end
  local function scheduled_id(member)
    return string.match(member, '^r[^,]*,[^,]*,(.*)') or string.match(member, '^w[^,]*,[^,]*,[^,]*,(.*)')
  end
  local parts = { { key = q.leased, from = 0, to = expired, id = tostring }, { key = q.pending, from = 0, to = due, id = after_head } }
  for _, range in ipairs(scheduled_ranges(q, tenant, key)) do
    local to = redis.call('ZLEXCOUNT', q.lines, '-', range[2])
    parts[#parts + 1] = { key = q.lines, from = to - redis.call('ZLEXCOUNT', q.lines, range[1], range[2]), to = to, id = scheduled_id }
  end
  return parts
end

-- Its cursor is the number of a part, then the score and the member that were read last.
local function read_parts(q, page, parts, cursor)
  local first, score, member = string.match(cursor, '^(%d) (%S+) (.*)$')
  for n = tonumber(first or 1), #parts do
    local part = parts[n]
    local from = n == tonumber(first or 0) and math.max(part.from, rank_after(part.key, score, member)) or part.from
    local skipped = math.min(page.skip, math.max(part.to - from, 0))
    from, page.skip = from + skipped, page.skip - skipped
    local to = math.min(from + page.count, part.to)
    local found = from < to and redis.call('ZRANGE', part.key, int(from), int(to - 1), 'WITHSCORES') or {}
    for i = 1, #found, 2 do
      local id, full = part.id(found[i]), false
      local record, time = redis.call('HGET', q.messages, id), int(tonumber(found[i + 1]))
      -- A delayed message with a key is in its line too.
      if record and not (part.key == q.lines and redis.call('ZSCORE', q.pending, pending_member(id, record))) then
        local labels = labels_of(record)
        time = part.key == q.lines and int(tonumber(string.sub(record, 13, 24), 16)) or time
        local state = redis.call('HGET', q.state, id) or ''
        full = attach(page, id, time, state, labels, string.sub(record, 25 + #labels), '', string.sub(record, 1, 12))
      elseif record then
        full = spend(4, #record)
      end
      if (full or i + 1 == #found) and from + (i + 1) / 2 < part.to or full and n < #parts then
        return n .. ' ' .. found[i + 1] .. ' ' .. found[i]
      end
    end
  end
  return ''
end

-- Its cursor is the entry that was read last. Letters are read singly, as any may be large.
local function read_dead(q, page, cursor)
  local full = false
  while true do
    local found = redis.call('XRANGE', q.dead, cursor == '' and '-' or '(' .. cursor, '+', 'COUNT', '1')[1]
    if not found or full then
      return found and cursor or ''
    end
    local entry, fields = unpack(found)
    local _, id, _, attempts, _, reason, _, envelope, _, labels = unpack(fields)
    if page.skip > 0 then
      page.skip, full = page.skip - 1, spend(2, #envelope)
    else
      full = attach(page, id, string.match(entry, '%d+'), attempts, labels or '', envelope, reason, '')
    end
    cursor = entry
  end
end

return function(keys, state, cursor, skip, count, cut, tenant, key)
  local q = open_queue(keys, 'wide')
  local page = { skip = tonumber(skip), count = tonumber(count), cut = tonumber(cut), fields = {} }
  cursor = state == 'dead' and read_dead(q, page, cursor) or read_parts(q, page, parts_of(q, state, tenant, key), cursor)
  return pack({ int(page.skip), cursor }), nil, page.fields
end
