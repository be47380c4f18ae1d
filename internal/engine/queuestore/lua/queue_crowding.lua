-- Counts the scheduled messages by tenant and by key, and writes nothing. It finds those at up to 256 evenly
-- spaced places among the ready and the waiting. It counts the first 1,000 leased ones as active.
-- KEYS: all of a queue's
-- Replies: 1 if it may have missed some, then five fields for each tenant and key: "t", the tenant, "", how many
--          wait and how many are active; or "k", the tenant, the key, how many wait and the id of its holder
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue = import('keys')
local read_ready, range_of = import('members')

-- Calls `visit` with members that begin with a letter, and reports whether it left any out.
local function sample(q, letter, visit)
  local first = redis.call('ZLEXCOUNT', q.lines, '-', '(' .. letter)
  local count = redis.call('ZLEXCOUNT', q.lines, '[' .. letter, '(' .. string.char(string.byte(letter) + 1))
  local stride = math.max(math.ceil(count / 256), 1)
  for rank = first, first + count - 1, stride do
    visit(redis.call('ZRANGE', q.lines, int(rank), int(rank))[1])
  end
  return stride > 1
end

return function(keys)
  local q, out, tenants, lines = open_queue(keys, 'wide'), { '0' }, {}, {}
  local function count(prefix)
    spend(2)
    return redis.call('ZLEXCOUNT', q.lines, range_of(prefix))
  end
  local function add(...)
    for _, field in ipairs({ ... }) do
      out[#out + 1] = field
    end
  end

  local masks = {}
  local function visit_turn(member)
    local mask, tenant = string.match(member, '^.(%d)([^,]*)')
    masks[mask], tenants[tenant] = true, true
  end
  local function visit_line(member)
    local tenant, key, mask = string.match(member, '^w([^,]*),([^,]*),' .. string.rep('.', 24) .. '(%d)')
    local line = tenant .. ',' .. key
    if not lines[line] then
      local holder = redis.call('HGET', q.holders, line)
      masks[mask], tenants[tenant], lines[line] = true, true, true
      add('k', tenant, key, int(count('w' .. line)), holder and read_ready(holder) or '')
    end
  end
  for letter, visit in pairs({ r = visit_turn, w = visit_line }) do
    out[1] = sample(q, letter, visit) and '1' or out[1]
  end

  local leased, active = redis.call('ZRANGE', q.leased, '0', '999'), {}
  for _, state in ipairs(leased[1] and redis.call('HMGET', q.state, unpack(leased)) or {}) do
    local tenant = state and string.match(state, '#[1-7]([^,]*)')
    if tenant then
      tenants[tenant], active[tenant] = true, (active[tenant] or 0) + 1
    end
  end
  out[1] = leased[1000] and '1' or out[1]

  for tenant in pairs(tenants) do
    local waiting = count('w' .. tenant)
    for mask in pairs(masks) do
      waiting = waiting + count('r' .. mask .. tenant)
    end
    add('t', tenant, '', int(waiting), int(active[tenant] or 0))
  end
  return pack(out)
end
