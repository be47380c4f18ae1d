local now = import('clock')
local int = import('int')
local spend = import('budget')
local add = import('claimed')
local pending_member = import('record')
local read_record, read_ready, range_of = import('members')
local parked, to_the_back = import('turns')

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

-- Returns a tenant's first ready member that has not been passed over. `size` is how many to read at a time, as text.
local function next_ready(q, tenant, size)
  local page, turn = tenant.page, tenant.turn
  if page and (page[tenant.at] or #page < size + 0) then
    return page[tenant.at]
  end
  page = redis.call('ZRANGEBYLEX', q.lines, page and '(' .. page[#page] or '[r' .. turn .. ',', '(r' .. turn .. '-', 'LIMIT', '0', size)
  tenant.page, tenant.at = page, 1
  return page[1]
end

-- Returns up to `most` tenants, in the order of their turns. Those whose rates allow them again join at the back.
local function rotation(q, most)
  local allowed = redis.call('ZRANGEBYSCORE', q.turns, '0', int(now()), 'LIMIT', '0', '256')
  if allowed[1] then
    to_the_back(q, allowed, 'XX')
  end
  local tenants = redis.call('ZRANGEBYSCORE', q.turns, '-inf', '(0', 'LIMIT', '0', int(most))
  if #tenants >= 16 then
    -- Redis searches a sorted set of up to 128 short members from end to end. One long member makes it a tree for good.
    local long = string.rep(' ', 65)
    redis.call('ZADD', q.turns, '0', long)
    redis.call('ZREM', q.turns, long)
  end
  for i, turn in ipairs(tenants) do
    tenants[i] = { turn = turn, started = 0, room = false, held = false, page = false, at = 1 }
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

-- Gives the tenants that a claim has looked at their new scores, and charges their rates. Only those that have
-- started a message in the last of its `rounds` go to the back: the others are then in front, where they belong.
local function end_turns(q, tenants, rounds, size, limits, charges)
  local served, held, idle = {}, {}, {}
  for i = 1, #tenants do
    local tenant = tenants[i]
    if not tenant.room then
      break
    elseif not next_ready(q, tenant, size) then
      idle[#idle + 1] = tenant.turn
    elseif tenant.started == tenant.room and tenant.held then
      held[#held + 1] = int(tenant.held)
      held[#held + 1] = tenant.turn
    elseif tenant.started == rounds then
      served[#served + 1] = tenant.turn
    end
    if limits.tenant_rate ~= '' and tenant.started > 0 then
      limits.add_charge(q, charges, 't' .. string.sub(tenant.turn, 2), limits.tenant_rate, tenant.started)
    end
  end
  if served[1] then
    to_the_back(q, served, 'XX')
  end
  if held[1] then
    redis.call('ZADD', q.turns, unpack(held))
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
  local order, size = { unpack(tenants) }, int(math.ceil(want / math.max(#tenants, 1)) + 1)
  local again = #tenants < most -- or else a tenant that was not read is next, before any has a second turn
  local at, last, rounds, passed, n, active = 1, #order, 1, {}, 0, {}
  -- Unless a waiting message has been delivered before, only the leased and the sequence number have a field.
  local any_state = tenants[1] and redis.call('HLEN', q.state) ~= redis.call('ZCARD', q.leased) + 1
  local call, find, sub, spent = redis.call, string.find, string.sub, false
  while at <= last and want > 0 and n < 512 and not spent do
    local tenant = order[at]
    if not tenant.room then
      tenant.room, tenant.held = tenant_room(q, tenant.turn, limits)
    end
    local member = tenant.started < tenant.room and next_ready(q, tenant, size)
    if member then
      if claimed.bytes <= 0 or limits.before and select(2, read_ready(member)) > limits.before then
        break
      end
      local id = sub(member, find(member, ',', #tenant.turn + 27, true) + 1)
      local record = call('HGET', q.messages, id)
      n = n + 1
      tenant.at, passed[n] = tenant.at + 1, member
      if record and (limits.key_rate == '' or key_allows(q, id, record, limits, charges)) then
        add(claimed, id, record, any_state and call('HGET', q.state, id))
        if limits.tenant_max_active > 0 then
          active[#active + 1] = '0'
          active[#active + 1] = 'a' .. tenant.turn .. ',' .. id
        end
        tenant.started, want, at = tenant.started + 1, want - 1, at + 1
        if tenant.started > rounds then
          rounds = tenant.started
        end
        if again then
          last = last + 1
          order[last] = tenant
        end
      end
      spent = spend(10)
    else
      at = at + 1
    end
  end
  end_turns(q, tenants, rounds, size, limits, charges)
  if passed[1] then
    redis.call('ZREM', q.lines, unpack(passed))
  end
  if active[1] then
    redis.call('ZADD', q.lines, unpack(active))
  end
end

return pick
