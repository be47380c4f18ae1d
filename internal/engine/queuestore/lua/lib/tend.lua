local now = import('clock')
local int = import('int')
local retained_for, set_cursor = import('history')

local period = 1000 -- milliseconds from one trim to the next

local function remove(h)
  redis.call('UNLINK', h.log, h.state, h.ids, h.early, h.early_pending, h.early_lines)
end

-- Comes before the first write to a history. One that is only beginning must not inherit what was left there.
local function begin(h)
  if h.fresh then
    h.fresh = false
    remove(h)
  end
end

local function write_registry(h, text)
  if text == '' then
    redis.call('DEL', h.registry)
  elseif text ~= h.listed then
    redis.call('SET', h.registry, text)
  end
  h.listed = text
end

-- Removes some of the entries from before a time, and reports whether there may be more.
local function trim(h, cutoff)
  -- Only a trim of whole nodes takes a limit. Once that finds none, the rest is within one node.
  local whole = redis.call('XTRIM', h.log, 'MINID', '~', int(cutoff), 'LIMIT', '256')
  if whole > 0 or redis.call('XTRIM', h.log, 'MINID', int(cutoff)) > 0 then
    h.from = math.max(h.from, cutoff)
  end
  return whole > 0
end

-- Has the messages go by themselves if nobody comes to trim them, unless a group is behind.
local function set_expiry(h, term, behind)
  for _, key in ipairs({ h.log, h.early, h.early_pending, h.early_lines }) do
    if behind then
      redis.call('PERSIST', key)
    else
      redis.call('PEXPIRE', key, int(term + 2 * period))
    end
  end
end

-- Frees what neither `retain` nor a cursor needs, which may be the whole history, and writes the state and the
-- registry. Reports whether there is more to free.
local function tend(h)
  local millis, retain = now(), retained_for(h)
  begin(h)
  if h.cursors['@'] and (h.closes < millis or h.groups == '') then
    set_cursor(h, '@', nil)
  end
  if retain == 0 and not next(h.cursors) then
    h.removed = true
    remove(h)
    write_registry(h, h.groups)
    return false
  end

  local cutoff, early, behind = millis - retain, false, ''
  for _, cursor in pairs(h.cursors) do
    cutoff, early = math.min(cutoff, cursor.time), early or cursor.left > 0
  end
  for group in string.gmatch(h.groups, '([^,]*),') do
    behind = h.cursors[group] and behind .. '!' .. group or behind
  end
  if not early then
    redis.call('UNLINK', h.early, h.early_pending, h.early_lines)
  end
  if behind == '' then
    redis.call('UNLINK', h.ids)
  end
  local more = cutoff > 0 and trim(h, cutoff)
  h.trim = more and millis or millis + period
  set_expiry(h, math.max(retain, h.cursors['@'] and h.closes - millis or 0), behind ~= '')
  redis.call('HSET', h.state, '@time', int(h.time), '@count', int(h.count), '@from', int(h.from), '@trim', int(h.trim))
  if h.wanted then
    redis.call('HSET', h.state, '@retain', int(h.wanted), '@seen', int(millis))
  end
  write_registry(h, h.groups .. '@' .. behind)
  return more
end

return tend, begin
