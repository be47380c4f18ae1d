local now = import('clock')
local int = import('int')
local spend, exhausted = import('budget')
local add = import('claimed')
local pending_member = import('record')
local read_record, read_ready, range_of = import('members')
local parked, last_place = import('turns')

-- Returns how many more messages a tenant may start, and its score once it has started that many.
local function tenant_room(q, turn, limits)
  local room, score = math.huge, parked
  if limits.tenant_max_active > 0 then
    room = math.max(limits.tenant_max_active - redis.call('ZLEXCOUNT', q.lines, range_of('a' .. turn)), 0)
  end
  if limits.tenant_rate ~= '' and room > 0 then
    local allowed, later = limits.allowance(q, 't' .. string.sub(turn, 2), limits.tenant_rate)
    if allowed < room then
      -- If it uses up what it may, the next claim finds out for how long.
      room, score = allowed, later
    end
  end
  return room, score
end

-- Returns a tenant's first ready member that has not been passed over, reading `size` at a time.
local function next_ready(q, tenant, size)
  local page = tenant.page
  if not page or tenant.at > #page and #page == size then
    local from, to = range_of('r' .. tenant.turn)
    page = redis.call('ZRANGEBYLEX', q.lines, page and '(' .. page[#page] or from, to, 'LIMIT', '0', int(size))
    tenant.page, tenant.at = page, 1
  end
  return page[tenant.at]
end

-- Returns up to `most` tenants, in the order of their turns. Those whose rates allow them again join at the back.
local function rotation(q, most)
  for _, turn in ipairs(redis.call('ZRANGEBYSCORE', q.turns, '0', int(now()), 'LIMIT', '0', '256')) do
    redis.call('ZADD', q.turns, last_place(q), turn)
  end
  local tenants = redis.call('ZRANGEBYSCORE', q.turns, '-inf', '(0', 'LIMIT', '0', int(most))
  if #tenants >= 16 then
    -- Redis searches a sorted set of up to 128 short members from end to end. One long member makes it a tree for good.
    local long = string.rep(' ', 65)
    redis.call('ZADD', q.turns, '0', long)
    redis.call('ZREM', q.turns, long)
  end
  for i, turn in ipairs(tenants) do
    tenants[i] = { turn = turn, started = 0, room = false, held = false, place = false, page = false, at = 1 }
  end
  return tenants
end

-- Charges a message's start to the rate of its key. If that has no room, the message goes to the pending set until it has.
local function key_allows(q, id, record, limits, charges)
  local m = read_record(id, record)
  if not m.line then
    return true
  end
  local allowed, later = limits.allowance(q, 'k' .. m.line, limits.key_rate)
  if allowed > 0 then
    limits.add_charge(q, charges, 'k' .. m.line, limits.key_rate, 1)
  else
    redis.call('ZADD', q.pending, int(later), pending_member(m.id, record))
    spend(4, #record)
  end
  return allowed > 0
end

-- Gives the tenants that a claim has looked at their new scores, and charges their rates.
local function end_turns(q, tenants, size, limits, charges)
  local scores, idle = {}, {}
  for _, tenant in ipairs(tenants) do
    if not tenant.room then
      break
    end
    local score = tenant.started == tenant.room and tenant.held and int(tenant.held) or tenant.place
    if not next_ready(q, tenant, size) then
      idle[#idle + 1] = tenant.turn
    elseif score then
      local n = #scores
      scores[n + 1], scores[n + 2] = score, tenant.turn
    end
    if limits.tenant_rate ~= '' and tenant.started > 0 then
      limits.add_charge(q, charges, 't' .. string.sub(tenant.turn, 2), limits.tenant_rate, tenant.started)
    end
  end
  if scores[1] then
    redis.call('ZADD', q.turns, unpack(scores))
  end
  if idle[1] then
    redis.call('ZREM', q.turns, unpack(idle))
  end
end

-- Adds up to `want` ready messages to `claimed` (see lib/claimed.lua), one from each tenant in turn, and makes
-- them active. The records that charge rates are added to `charges`.
local function pick(q, claimed, want, limits, charges)
  local most = want + 16 -- some may turn out to be held back
  local tenants = rotation(q, most)
  local order, size = { unpack(tenants) }, math.ceil(want / math.max(#tenants, 1)) + 1
  local at, passed, active = 1, {}, {}
  -- Unless a waiting message has been delivered before, only the leased and the sequence number have a field.
  local any_state = tenants[1] and redis.call('HLEN', q.state) ~= redis.call('ZCARD', q.leased) + 1
  while order[at] and #claimed.ids < want and #passed < 512 and not (passed[1] and exhausted()) do
    local tenant = order[at]
    if not tenant.room then
      tenant.room, tenant.held = tenant_room(q, tenant.turn, limits)
    end
    local member = tenant.started < tenant.room and next_ready(q, tenant, size)
    if member then
      if claimed.bytes <= 0 or limits.before and select(2, read_ready(member)) > limits.before then
        break
      end
      local id = string.match(member, '^[^,]*,[^,]*,(.*)')
      local record = redis.call('HGET', q.messages, id)
      tenant.at, passed[#passed + 1] = tenant.at + 1, member
      if record and (limits.key_rate == '' or key_allows(q, id, record, limits, charges)) then
        add(claimed, id, record, any_state and redis.call('HGET', q.state, id))
        if limits.tenant_max_active > 0 then
          local n = #active
          active[n + 1], active[n + 2] = '0', 'a' .. tenant.turn .. ',' .. id
        end
        tenant.started, tenant.place, at = tenant.started + 1, last_place(q), at + 1
        if #tenants < most then -- or else a tenant that was not read would be next
          order[#order + 1] = tenant
        end
      end
      spend(10)
    else
      at = at + 1
    end
  end
  end_turns(q, tenants, size, limits, charges)
  if passed[1] then
    redis.call('ZREM', q.lines, unpack(passed))
  end
  if active[1] then
    redis.call('ZADD', q.lines, unpack(active))
  end
end

return pick
