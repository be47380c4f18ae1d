-- Reads some entries of a collection, and cuts long ones short before they leave Redis.
-- KEYS: the collection, and the expiry index of a map
-- ARGV: layout, cursor, entries to skip, most entries, bytes to cut at (0 for whole ones), and perhaps one name to look up
-- Replies: the cursor and the skip of the next page (both 0 after the last), then for each entry
--   its name, the name's size, its value, the value's size, and two numbers as text:
--   a map's TTL, a sorted set's score and rank, or a latitude and a longitude
local key, expiry = KEYS[1], KEYS[2]
local layout, cursor, skip, limit, cut_at, wanted = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]

-- A run ends early after this many bytes or entries, counting the expired ones.
local bytes_left, looks_left = 1048576, 1000
local reply = { '0', '0' }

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

-- Takes one bucket at a time, since any value may be huge. A small collection comes whole, so a page
-- can end inside a step.
local function scan(command, width)
  repeat
    local step = redis.call(command, key, cursor, 'COUNT', 1)
    for i = skip * width + 1, #step[2], width do
      if full() then
        reply[1], reply[2] = cursor, tostring((i - 1) / width)
        return
      end
      visit(step[2][i], width == 2 and step[2][i + 1] or '')
    end
    cursor, skip, looks_left = step[1], 0, looks_left - 1
  until cursor == '0' or full()
  reply[1] = cursor
end

local function walk()
  local size = redis.call(layout == 'list' and 'LLEN' or 'ZCARD', key)
  while skip < size and not full() do
    if layout == 'list' then
      visit(tostring(skip), redis.call('LINDEX', key, skip))
    else
      local at = layout == 'highest' and size - 1 - skip or skip
      visit(redis.call('ZRANGE', key, at, at)[1], '')
    end
    skip = skip + 1
  end
  reply[2] = tostring(skip < size and skip or 0)
end

if wanted then
  look_up()
elseif layout == 'map' then
  scan('HSCAN', 2)
elseif layout == 'set' then
  scan('SSCAN', 1)
else
  walk()
end
return reply
