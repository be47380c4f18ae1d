local now = import('clock')
local ready_member, read_ready, waiting_member, range_of = import('members')
local join_turns = import('turns')
local pass_keys = import('pass_keys')

-- One message at a time holds a key: `q.holders` maps the key's line to that message's ready member.
-- Only the holder can be ready or active. It stays the holder until it ends. The others wait in the
-- line, and those of them that are delayed are in `q.pending` as well.

-- Sends a holder that has never started back to its line, and reports whether it did.
local function displace(q, line, holder, id, position)
  if redis.call('HEXISTS', q.state, id) == 1 or redis.call('ZREM', q.lines, holder) == 0 then
    return false
  end
  local mask, priority = string.match(holder, '^r(%d)[^,]*,([^,]*)')
  local m = { id = id, mask = mask, line = line, priority = string.sub(priority, 1, -25), position = position }
  redis.call('ZADD', q.lines, '0', waiting_member(m))
  return true
end

-- Files a list of messages that are due, and not pending: each as ready, or in the line of its key.
-- `in_order` says that they are the newest, oldest first, and that no line is without a holder.
-- `next_milli`, in hex, is given for messages that are offered for now, which must go behind all that are due.
local function file_due(q, list, in_order, next_milli)
  local lines = {}
  for i, m in ipairs(list) do
    lines[i] = m.line or ''
  end
  local stored, decided = redis.call('HMGET', q.holders, unpack(lines)), {} -- the keys that change hands here
  local members, held, turns, free, ahead, readied = {}, {}, {}, {}, {}, 0
  for i = 1, #list do
    local m = list[i]
    local line, ready = m.line, not m.line
    local holder, position
    if stored[i] then
      holder, position = read_ready(stored[i])
    end
    if next_milli and line and (holder or not in_order) and ahead[line] ~= 0 then
      local later = redis.call('ZREVRANGEBYLEX', q.lines, '(w' .. line .. '-', '[w' .. line .. ',' .. next_milli, 'LIMIT', '0', '8')
      local holder_due = holder and tonumber(string.sub(position, 1, 12), 16) or 0
      ahead[line] = 0
      if later[1] or holder_due > now() then
        local keep_behind = import('set_back')
        ahead[line], m = keep_behind(q, m, later, holder_due)
      end
    end
    local undecided = line and not decided[line]
    if undecided and holder then
      ready = holder == m.id
      -- A message that got its labels late can be older than the holder.
      if not ready and m.position < position and displace(q, line, stored[i], holder, position) then
        decided[line], free[#free + 1] = true, line
      end
    elseif undecided then
      ready, decided[line], free[#free + 1] = in_order, true, not in_order and line or nil
    end

    local member = ready and ready_member(m) or waiting_member(m)
    members[2 * i - 1] = '0'
    members[2 * i] = member
    if ready then
      readied = readied + 1
      turns[readied] = m.turn
    end
    if ready and line then
      held[#held + 1] = line
      held[#held + 1] = member
    end
  end

  redis.call('ZADD', q.lines, unpack(members))
  if held[1] then
    redis.call('HSET', q.holders, unpack(held))
  end
  if turns[1] then
    join_turns(q, turns)
  end
  if free[1] then
    pass_keys(q, free)
  end
end

-- Files a list of messages that are delayed, and pending.
local function file_delayed(q, list)
  for _, m in ipairs(list) do
    if m.line then
      redis.call('ZADD', q.lines, '0', waiting_member(m))
    end
  end
end

-- Takes a waiting message out of `q.lines`. If it holds its key, it goes on doing so.
local function unfile(q, m)
  if m.line then
    redis.call('ZREM', q.lines, waiting_member(m))
  end
  if redis.call('ZREM', q.lines, ready_member(m)) == 1 and redis.call('ZLEXCOUNT', q.lines, range_of('r' .. m.turn)) == 0 then
    redis.call('ZREM', q.turns, m.turn)
  end
end

local function holds_key(q, m)
  local holder = m.line and redis.call('HGET', q.holders, m.line)
  return holder and read_ready(holder) == m.id
end

-- Passes a message's key on, if it holds it.
local function release_key(q, m)
  if holds_key(q, m) then
    pass_keys(q, { m.line })
  end
end

return file_due, file_delayed, unfile, holds_key, release_key
