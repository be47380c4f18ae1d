-- Removes dead letters, oldest first, and offers them afresh if asked to. One whose id is in use again stays,
-- and so does a debounced one whose key has had a newer offer.
-- KEYS: all of a queue's
-- ARGV: the first entry or time in the stream, the last or "" for now, 1 to requeue, then ids to leave all others alone
-- Replies: how many it removed, how many stayed, unless it has finished the first and the last to go on with,
--          and how many of those that stayed were outdated
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local earliest = import('wake')
local store = import('store')
local first_offer, line_of, newest_letter = import('debounced')

return function(keys, first, last, requeue, ...)
  local q, wanted, removed, kept, outdated = open_queue(keys, 'wide'), nil, 0, 0, 0
  for _, id in ipairs({ ... }) do
    wanted = wanted or {}
    wanted[id] = true
  end
  check_wide(q)
  last, q.first_due = last == '' and int(now()) or last, earliest(q.pending)

  local full = false
  while first and not full do
    local found = redis.call('XRANGE', q.dead, first, last, 'COUNT', '1')[1] -- singly, as any may be large
    if not found then
      first = nil
      break
    end
    local entry, fields = unpack(found)
    local _, id, _, _, _, _, _, envelope, _, labels = unpack(fields)
    local chosen = not wanted or wanted[id]
    local line = labels and first_offer(labels) and line_of(labels)
    if chosen and requeue == '1' and line and not redis.call('ZSCORE', q.lines, newest_letter(line, entry)) then
      kept, outdated = kept + 1, outdated + 1
    elseif chosen and requeue == '1' and redis.call('HEXISTS', q.messages, id) == 1 then
      kept = kept + 1
    elseif chosen then
      if requeue == '1' then -- outside its batch, which has counted it already
        local last_label = line and ',*' .. int(now()) .. ';' or ',;'
        store({ q }, now(), { id, string.gsub(labels or '', ',[^,]*$', last_label) .. envelope })
      end
      if line then
        redis.call('ZREM', q.lines, newest_letter(line, entry))
      end
      removed = removed + redis.call('XDEL', q.dead, entry)
    end
    first, full = entry ~= last and '(' .. entry, spend(chosen and requeue == '1' and 20 or 6, #envelope)
  end
  if removed > 0 and redis.call('XLEN', q.dead) == 0 then
    redis.call('DEL', q.dead)
    first = nil
  end
  return pack({ int(removed), int(kept), first or '', last, int(outdated) })
end
