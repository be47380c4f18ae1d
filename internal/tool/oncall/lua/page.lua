-- Reads some entries of a collection, and cuts long ones short before they leave Redis.
-- KEYS: the collection, and the expiry index of a map
-- ARGV: layout, the place to go on from, most entries, bytes to cut at (0 for whole ones), and perhaps one name to look up
-- Replies: the place of the next page ('' after the last), '1' if entries may have crossed the given place, then for
--   each entry its name, the name's size, its value, the value's size, and two numbers as text:
--   a map's TTL, a sorted set's score and rank, or a latitude and a longitude
--
-- A place is 'POSITION SIZE MARK', or '' for the start: an index or a scan's cursor, how many entries there
-- were, and what tells the last entry that was read.
local key, expiry = KEYS[1], KEYS[2]
local layout, limit, cut_at, wanted = ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local position, size_before, mark = string.match(ARGV[2], '^(%d+) (%d+) (.*)$')
position, size_before, mark = position or '0', tonumber(size_before or '0'), mark or ''

-- A run ends early after this many bytes or entries, counting the expired ones.
local bytes_left, looks_left = 1048576, 1000
local reply = { '', '' }

local function cut(text)
  return cut_at > 0 and string.sub(text, 1, cut_at) or text
end

local function add(name, value, first, second)
  for _, field in ipairs({ cut(name), tostring(#name), cut(value), tostring(#value), first or '', second or '' }) do
    reply[#reply + 1] = field
  end
  limit = limit - 1
end

local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)

local function visit(name, value)
  bytes_left, looks_left = bytes_left - #name - #value, looks_left - 1
  if layout == 'map' then
    local ends = tonumber(redis.call('ZSCORE', expiry, name) or '')
    if not ends or ends > now then
      add(name, value, ends and string.format('%.0f', ends - now))
    end
  elseif layout == 'highest' or layout == 'lowest' then
    local score = redis.call('ZSCORE', key, name)
    if score then
      local from, to = '(' .. score, '+inf'
      if layout == 'lowest' then
        from, to = '-inf', from
      end
      add(name, '', score, tostring(redis.call('ZCOUNT', key, from, to) + 1))
    end
  elseif layout == 'geo' then
    local at = redis.call('GEOPOS', key, name)[1]
    add(name, '', tostring(at[2]), tostring(at[1]))
  else
    add(name, value)
  end
end

local function full()
  return limit <= 0 or bytes_left <= 0 or looks_left <= 0
end

local function look_up()
  if layout == 'map' then
    local value = redis.call('HGET', key, wanted)
    if value then
      visit(wanted, value)
    end
  elseif layout ~= 'set' or redis.call('SISMEMBER', key, wanted) == 1 then
    visit(wanted, '')
  end
end

local function stop_at(where, size, last)
  reply[1] = where .. ' ' .. string.format('%d', size) .. ' ' .. last
end

local function hex(byte)
  return string.format('%02x', string.byte(byte))
end

-- Gives a name a short mark that sorts as people expect, with whole numbers first and by value. It has
-- only digits and small letters, which every locale sorts alike.
local function mark_of(name)
  if #name <= 20 and string.match(name, '^%d+$') then
    return 'n' .. string.rep('0', 20 - #name) .. name .. string.format('%02d', #name)
  end
  return 't' .. string.gsub(string.sub(name, 1, 24), '.', hex) .. (#name > 24 and string.sub(redis.sha1hex(name), 1, 16) or '')
end

-- Returns the entries of one step of a scan that come after the mark, in the order of their marks.
local function unread(items, width)
  local entries = {}
  for i = 1, #items, width do
    local entry = { mark_of(items[i]), items[i], width == 2 and items[i + 1] or '' }
    if entry[1] > mark then
      entries[#entries + 1] = entry
    end
  end
  table.sort(entries, function(a, b)
    return a[1] < b[1]
  end)
  return entries
end

-- Takes one bucket at a time, since any value may be huge. A small collection comes whole, so a page
-- can end inside a step. The position '00' says that it did so.
local function scan(command, width, size)
  local cursor = position == '00' and '0' or position
  if cursor ~= '0' and size < size_before / 2 then -- the scan of a table that has shrunk goes back
    reply[2] = '1'
  end
  repeat
    local step = redis.call(command, key, cursor, 'COUNT', 1)
    if position == '00' and step[1] ~= '0' then -- it has grown, and has another order now
      reply[2] = '1'
    end
    for _, entry in ipairs(unread(step[2], width)) do
      if full() then
        return stop_at(cursor == '0' and step[1] == '0' and '00' or cursor, size, mark)
      end
      visit(entry[2], entry[3])
      mark = entry[1]
    end
    cursor, mark, looks_left = step[1], '', looks_left - 1
  until cursor == '0' or full()
  if cursor ~= '0' then
    stop_at(cursor, size, '')
  end
end

-- Returns the element or the member at an index, and what else tells it from others.
local function item_at(index, size)
  if layout == 'list' then
    return redis.call('LINDEX', key, string.format('%d', index)), ''
  end
  local at = string.format('%d', layout == 'highest' and size - 1 - index or index)
  local found = redis.call('ZRANGE', key, at, at, 'WITHSCORES')
  return found[1], found[2]
end

local function digest(item, score)
  return string.sub(redis.sha1hex(item .. score), 1, 12)
end

-- Returns the index after the entry that was read last, which may have shifted by a few hundred.
local function resume(index, size)
  local bytes = bytes_left
  for distance = 0, 512 do
    local at = index - 1 + (distance % 2 == 0 and -1 or 1) * math.ceil(distance / 2)
    if at >= 0 and at < size and bytes > 0 then
      local item, score = item_at(at, size)
      if digest(item, score) == mark then
        reply[2] = distance > 0 and layout ~= 'list' and '1' or '' -- a member may have passed that one
        return at + 1
      end
      bytes = bytes - #item
    end
  end
  reply[2] = '1'
  return index
end

local function walk(size)
  local index = mark == '' and tonumber(position) or resume(tonumber(position), size)
  while index < size do
    local item, score = item_at(index, size)
    if layout == 'list' then
      visit(string.format('%d', index), item)
    else
      visit(item, '')
    end
    index = index + 1
    if full() and index < size then
      return stop_at(string.format('%d', index), size, digest(item, score))
    end
  end
end

if wanted then
  look_up()
elseif layout == 'map' then
  scan('HSCAN', 2, redis.call('HLEN', key))
elseif layout == 'set' then
  scan('SSCAN', 1, redis.call('SCARD', key))
else
  walk(redis.call(layout == 'list' and 'LLEN' or 'ZCARD', key))
end
return reply
