-- A topic's history is a stream with one entry for each write of messages. An entry's id is its time, then the
-- number of messages that there have been up to its end. docs/internals/format.md describes the keys.
--
-- A group that is behind has a cursor. Publishers leave such a group out, and it loads what follows its cursor
-- (lib/catch_up.lua) until it has reached the end. A cursor is the `time` and `count` of the last entry that was
-- loaded. Before those entries come the early messages, which waited for the topic's first group: `left` of them
-- are still to be loaded, from the `rank`. In the topic's first minute, the cursor "@" is where new groups start.
local now = import('clock')
local int = import('int')
local draft = import('draft')

local function read_cursor(text)
  local time, count, rank, left = string.match(text, '^(%d+) (%d+) (%d+) (%d+)$')
  return { time = tonumber(time), count = tonumber(count), rank = tonumber(rank), left = tonumber(left) }
end

-- Returns a topic's history, whose eight keys end at `last`. `retain` is the caller's setting, if it has one.
-- The numbers in the state's fields "@NAME" become fields of the result.
local function open_history(keys, last, retain)
  local h = draft(keys[last - 5], 'hash')
  if not h.cursors then
    h.topic, h.log, h.state, h.ids, h.early, h.early_pending, h.early_lines, h.registry = unpack(keys, last - 7, last)
    h.listed, h.cursors = redis.call('GET', h.registry) or '', {}
    h.groups = string.match(h.listed, '^[^@]*')
    local fields = h.groups ~= h.listed and redis.call('HGETALL', h.state) or {}
    for i = 1, #fields, 2 do
      local name = string.match(fields[i], '^@(.+)')
      if name then
        h[name] = tonumber(fields[i + 1])
      else
        h.cursors[fields[i]] = read_cursor(fields[i + 1])
      end
    end
    if h.count and redis.call('XLEN', h.log) == 0 then -- it may have expired, and its next entry needs a TTL
      h.from, h.trim = math.max(h.from, h.time > 0 and h.time + 1 or 0), 0
    elseif not h.count then -- it is complete only if nothing was published before
      h.fresh, h.time, h.count, h.trim = true, 0, 0, 0
      h.from = h.groups == '' and redis.call('EXISTS', h.topic) == 0 and 0 or now()
    end
  end
  h.wanted = tonumber(retain or '') or h.wanted
  return h
end

-- Returns for how long history is kept. A caller without the setting goes by the last that had it, so that
-- a deploy can roll, until none has come for that long.
local function retained_for(h)
  return h.wanted or h.retain and now() < h.seen + h.retain and h.retain or 0
end

-- Returns how many messages follow a cursor.
local function count_behind(h, cursor)
  return cursor.left + h.count - cursor.count
end

local function set_cursor(h, name, cursor)
  h.cursors[name] = cursor
  if cursor then
    redis.call('HSET', h.state, name, int(cursor.time) .. ' ' .. int(cursor.count) .. ' ' .. int(cursor.rank) .. ' ' .. int(cursor.left))
  else
    redis.call('HDEL', h.state, name)
  end
end

return open_history, read_cursor, retained_for, count_behind, set_cursor
