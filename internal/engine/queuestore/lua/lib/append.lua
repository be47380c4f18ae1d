local now = import('clock')
local int = import('int')

-- Returns the cursors of a topic's groups, in their order, with false for a group that is not behind.
local function cursors_of(h)
  local cursors = {}
  for group in string.gmatch(h.groups, '([^,]*),') do
    cursors[#cursors + 1] = h.cursors[group] or false
  end
  return cursors
end

-- Reports whether one of those groups has yet to load a message with a given id.
local function awaits(h, cursors, id)
  for _, cursor in ipairs(cursors) do
    if cursor and tonumber(redis.call('HGET', h.ids, id) or 0) > cursor.count then
      return true
    elseif cursor and cursor.left > 0 and redis.call('HEXISTS', h.early, id) == 1 then
      return true
    end
  end
  return false
end

-- Adds the items of an offer to its topic's history. Returns those of its queues that are not behind.
local function append(h, offer, due)
  if h.removed then
    return offer.queues
  elseif h.fresh then
    local begin = import('tend')
    begin(h)
  end
  h.time, h.count = math.max(h.time, now()), h.count + math.floor(#offer.items / 2)
  local time, count, level = int(h.time), int(h.count), {}
  redis.call('XADD', h.log, time .. '-' .. count, offer.replacing and 'replace' or '', due > now() and int(due) or '', unpack(offer.items))
  redis.call('HSET', h.state, '@time', time, '@count', count)
  for _, q in ipairs(offer.queues) do
    level[#level + 1] = not q.behind and q or nil
  end
  for _, id in ipairs(#level < #offer.queues and offer.given or {}) do
    redis.call('HSET', h.ids, id, count)
  end
  if h.trim <= now() then
    local tend = import('tend')
    tend(h)
  end
  return level
end

return cursors_of, awaits, append
