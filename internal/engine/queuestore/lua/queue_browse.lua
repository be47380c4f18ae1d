-- Reads a page of one of a queue's indexes, and writes nothing.
-- KEYS: all of a queue's
-- ARGV: "ended", "batches" or "members"; a cursor or ""; how many to read; for "members", the batch
-- Replies: the cursor to go on from or "", then the ids of kept jobs or of members, or the statuses of batches, packed
-- Refuses "members" with: "absent"
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue = import('keys')
local rank_after = import('rank')
local read_batch, batch_status, members_of = import('batch_state')

-- The most members that one run looks at.
local LOOKS = 1000

-- Visits the ranks from `first` to `last`, both included, until the page is full. `read` gives what a
-- member adds to the page, if anything. Its cursor is the score and the member that were read last.
local function walk(page, key, first, last, direction, read)
  local looked = 0
  for rank = first, last, direction do
    local found = redis.call('ZRANGE', key, int(rank), int(rank), 'WITHSCORES')
    local item = read(found[1])
    if item then
      page.items[#page.items + 1] = item
    end
    looked = looked + 1
    if #page.items > page.count or looked == LOOKS then
      page.items[1] = rank ~= last and found[2] .. ' ' .. found[1] or ''
      break
    end
  end
  spend(2 * looked)
end

-- Walks an index of deadlines from the latest to the last that has not passed.
local function newest_first(page, key, score, member, read)
  local first = redis.call('ZCARD', key) - 1
  if score then
    first = rank_after(key, score, member) - 1
    first = first >= 0 and redis.call('ZRANGE', key, int(first), int(first))[1] == member and first - 1 or first
  end
  walk(page, key, first, redis.call('ZCOUNT', key, '-inf', int(now())), -1, read)
end

-- The open batches come first. Their scores are negative, and the lowest is the newest.
local function batches(q, page, score, member)
  local function read(entry)
    local b = read_batch(q, string.match(entry, ' (.*)'))
    return b and batch_status(b)
  end
  if not score or tonumber(score) < 0 then
    local open = redis.call('ZCOUNT', q.batch_index, '-inf', '(0')
    walk(page, q.batch_index, score and rank_after(q.batch_index, score, member) or 0, open - 1, 1, read)
    score = nil
  end
  if page.items[1] ~= '' then
    return
  elseif #page.items <= page.count then
    newest_first(page, q.batch_index, score, member, read)
  elseif redis.call('ZCOUNT', q.batch_index, '(' .. int(now()), '+inf') > 0 then
    page.items[1] = '9000000000000000 ' -- which is after every deadline
  end
end

return function(keys, index, cursor, count, name)
  local q, page = open_queue(keys, 'wide'), { items = { '' }, count = tonumber(count) }
  local score, member = string.match(cursor, '^([%d.e+-]+) (.*)$')
  if index == 'batches' then
    batches(q, page, score, member)
  elseif index == 'ended' then
    newest_first(page, q.expiry, score, member, function(field)
      return string.match(field, '^j(.*)')
    end)
  else
    local b = read_batch(q, name)
    if not b then
      return false, 'absent'
    end
    local from, to = members_of(b.serial)
    local last = redis.call('ZLEXCOUNT', q.batch_members, '-', to) - 1
    local first = last + 1 - redis.call('ZLEXCOUNT', q.batch_members, from, to)
    first = math.max(first, score and rank_after(q.batch_members, score, member) or 0)
    walk(page, q.batch_members, first, last, 1, function(entry)
      return string.sub(entry, #b.serial + 2)
    end)
  end
  return pack(page.items)
end
