-- Registers a group, and loads the first of the messages that it starts with.
-- KEYS: the history's, all of the topic's own queue, all of the group's
-- ARGV: settings, the group, the most groups there may be, where it starts (see lib/start.lua)
-- Replies: the registry
-- Refuses: "full", or "trimmed " and the time from which the history is complete
local now = import('clock')
local int = import('int')
local is_full = import('memory')
local open_queue = import('keys')
local find_group = import('groups')
local open_history, set_cursor = import('history')
local tend, begin = import('tend')
local start_at = import('start')
local catch_up, check_types = import('catch_up')

local function rename(from, to)
  if redis.call('EXISTS', from) == 1 then
    redis.call('RENAME', from, to)
  end
end

return function(keys, settings, group, most, since)
  local width = math.floor((#keys - 8) / 2)
  local own, q = open_queue(keys, settings, nil, 9), open_queue(keys, settings, nil, 9 + width)
  local h = open_history(keys, 8, q.settings.retain)
  if find_group(h.groups, group) then
    if h.wanted then
      tend(h)
    end
    return h.listed
  end
  if select(2, string.gsub(h.groups, ',', ',')) >= tonumber(most) then
    return false, 'full'
  elseif is_full() and h.groups ~= '' then
    error('OOM the server has no memory for another group', 0)
  end
  check_types(q)

  -- What has waited for a first group is kept for all that join during the opening, unless some has been delivered.
  local first = h.groups == ''
  local opening = first and (q.settings.opening or since ~= '') and { time = h.time, count = h.count, rank = 0, left = 0 }
  if opening then
    opening.left = redis.call('HLEN', own.state) <= 1 and redis.call('HLEN', own.messages) or 0
    h.cursors['@'], h.closes = opening, now() + tonumber(q.settings.opening or 0)
  end
  local cursor, reason = start_at(h, since)
  if not cursor then
    return false, reason
  elseif q.settings.check then
    return
  end

  h.groups = h.groups .. group .. ','
  begin(h)
  if opening then
    set_cursor(h, '@', opening)
    redis.call('HSET', h.state, '@closes', int(h.closes))
  end
  if opening and opening.left > 0 then
    rename(own.messages, h.early)
    rename(own.pending, h.early_pending)
    rename(own.lines, h.early_lines)
    redis.call('UNLINK', own.state, own.turns, own.holders)
  end
  if first and group ~= '' and redis.call('EXISTS', q.messages, q.dead) == 0 then
    for i = 9, 8 + width do
      rename(keys[i], keys[i + width])
    end
  end
  catch_up(h, q, group, cursor)
  return h.listed
end
