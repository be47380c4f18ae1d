local now = import('clock')
local take_pending = import('take_pending')
local earliest = import('wake')
local put_records = import('records')

-- Returns the limits that a claim was given. With a rate, they include the functions of lib/usage.lua.
local function read_limits(settings)
  local limits = {
    rate = settings.rate or '', tenant_rate = settings.tenant_rate or '', key_rate = settings.key_rate or '',
    tenant_max_active = tonumber(settings.tenant_max_active or 0),
  }
  if limits.rate ~= '' or limits.tenant_rate ~= '' or limits.key_rate ~= '' then
    local allowance, add_charge = import('usage')
    limits.allowance, limits.add_charge = allowance, add_charge
  end
  return limits
end

-- Returns how many messages the limits of the whole queue let start, and when to ask again after that many.
local function queue_room(q, want, limits)
  local max_active, room, later = tonumber(q.settings.max_active or 0), want, now()
  local free = max_active > 0 and max_active - redis.call('ZCARD', q.leased)
  if free and free <= room then
    room, later = free, math.huge -- the end of a lease wakes the consumers
  end
  if limits.rate ~= '' and room > 0 then
    local allowed, next_turn = limits.allowance(q, 'q', limits.rate)
    if allowed < room then
      room, later = allowed, next_turn or now()
    end
  end
  return room, later
end

-- Fills `claimed` (see lib/claimed.lua) as the queue's options allow.
-- Returns when there may be more, and the ids of any messages that need labels first.
local function schedule(q, claimed, want)
  local mask, limits = tonumber(q.settings.mask or 0), read_limits(q.settings)
  local room, later = queue_room(q, math.max(want, 1), limits)
  if room <= 0 then
    return later
  elseif want == 0 then
    return math.min(earliest(q.pending), earliest(q.turns))
  end

  local charges = {}
  -- Without a mask, the first pending message shows whether any needs filing now.
  local emptied = mask == 0 and redis.call('EXISTS', q.turns) == 0 and take_pending(q, claimed, room)
  if not (emptied or claimed.ids[1]) then
    local promote = import('promote')
    local pick = import('pick')
    local unlabelled, overdue, more, first = promote(q, mask, tonumber(q.settings.since or '') or math.huge)
    -- With order_by alone, nothing that lacks labels can go before an older message. So those may start meanwhile.
    limits.before = overdue and mask == 4 and first
    if overdue and not limits.before then
      return now(), unlabelled
    elseif more and q.settings.patient then -- among them may be a higher priority or another tenant
      return now()
    end
    pick(q, claimed, room, limits, charges)
    if overdue and not claimed.ids[1] then
      return now(), unlabelled
    end
    if mask == 0 and not claimed.ids[1] then
      take_pending(q, claimed, room)
    end
  end
  if limits.rate ~= '' and claimed.ids[1] then
    limits.add_charge(q, charges, 'q', limits.rate, #claimed.ids)
  end
  if charges[1] then
    put_records(q, charges)
  end
  return #claimed.ids == room and later or math.min(earliest(q.pending), earliest(q.turns))
end

return schedule
