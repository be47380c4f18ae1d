local now = import('clock')
local int = import('int')
local retained_for, count_behind = import('history')

-- Returns the time and the count in the id of the first entry from a time on, and how many messages it has.
local function first_entry(h, time)
  local entry = not h.fresh and redis.call('XRANGE', h.log, int(time), '+', 'COUNT', '1')[1]
  if entry then
    local millis, count = string.match(entry[1], '(%d+)-(%d+)')
    return tonumber(millis), tonumber(count), math.floor(#entry[2] / 2) - 1
  end
end

-- Returns the time from which a history is complete. What is only waiting to be trimmed does not count.
local function horizon(h)
  local retain = retained_for(h)
  if retain == 0 then
    return now()
  end
  local oldest = first_entry(h, 0)
  return oldest and oldest < now() - retain and math.max(h.from, now() - retain) or h.from
end

-- Returns the cursor of a group that starts at a time, at the start of the history ("all"), or where it joins ("").
-- If that time is no longer there, it returns nil and the reason to refuse.
local function start_at(h, since)
  local cursor = { time = h.time, count = h.count, rank = 0, left = 0 }
  if since ~= '' then
    local from = horizon(h)
    if since ~= 'all' and tonumber(since) < from then
      return nil, 'trimmed ' .. int(from)
    end
    local time, count, size = first_entry(h, since == 'all' and from or tonumber(since))
    if time then
      cursor.time, cursor.count = time, count - size
    end
  end
  local opening = (since == '' or since == 'all') and h.cursors['@']
  if opening and now() <= h.closes and count_behind(h, opening) > count_behind(h, cursor) then
    return { time = opening.time, count = opening.count, rank = 0, left = opening.left }
  end
  return cursor
end

return start_at, horizon
