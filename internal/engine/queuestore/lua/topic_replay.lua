-- Replaces a group's waiting messages with its topic's history from some time on. While any is leased, or with
-- the setting `check`, it only pauses the group. That pause lapses, so a caller that dies leaves nothing behind.
-- KEYS: the history's, all of the group's queue    ARGV: settings, the group, where it starts (see lib/start.lua)
-- Replies: "leased" if it has to be tried again
-- Refuses: "no group", "older" if all of the history would not make up for the waiting messages, or
--          "trimmed " and the time from which the history is complete
local now = import('clock')
local int = import('int')
local open_queue = import('keys')
local wake = import('wake')
local find_group = import('groups')
local open_history, count_behind = import('history')
local start_at, horizon = import('start')
local catch_up, check_types = import('catch_up')

-- Reports whether a group waits for messages that do not follow a cursor: it has more, or one from before the history.
local function has_older(h, q, group, cursor, leased)
  local oldest_waiting = import('oldest')
  local waiting = redis.call('HLEN', q.messages) - leased + (h.cursors[group] and count_behind(h, h.cursors[group]) or 0)
  return waiting > count_behind(h, cursor) or cursor.left == 0 and oldest_waiting(q) < horizon(h)
end

return function(keys, settings, group, since)
  local q = open_queue(keys, settings, nil, 9)
  local h = open_history(keys, 8, q.settings.retain)
  if not find_group(h.groups, group) then
    return false, 'no group'
  end
  local cursor, reason = start_at(h, since)
  if not cursor then
    return false, reason
  end
  check_types(q)

  local pause = redis.call('PTTL', q.paused) -- -1 if it is a user's, and -2 if there is none
  local leased = redis.call('ZCOUNT', q.leased, int(now()), '+inf')
  if since == 'all' and has_older(h, q, group, cursor, leased) then
    return false, 'older'
  elseif leased > 0 or q.settings.check then
    if pause ~= -1 then
      redis.call('SET', q.paused, int(now()), 'PX', '3000')
    end
    if pause == -2 then
      redis.pcall('PUBLISH', q.messages .. '/wake', 'pause')
    end
    return leased > 0 and 'leased' or nil
  end

  redis.call('UNLINK', q.messages, q.pending, q.state, q.leased, q.turns, q.lines, q.holders)
  if pause >= 0 then
    redis.call('DEL', q.paused)
  end
  catch_up(h, q, group, cursor)
  wake(q)
end
