-- `q.lines` is one sorted set, ordered by member, that says where each scheduled message stands:
--
--   r TURN , PRIORITY POSITION , ID             ready: it may start when its tenant has a turn
--   w TENANT , KEY , POSITION MASK PRIORITY , ID    waiting in the line of its key
--   a TURN , ID                                 active: it is leased, and its tenant has a max_active
--   d TENANT , KEY , ENTRY                      dead, and its key's newest value: see lib/debounced.lua
--
-- TURN is the mask and the tenant. POSITION is the due time, then the sequence number. A message is
-- handled here as a table with those parts, in which `line` is "TENANT,KEY", or false without a key.

local function read_record(id, record)
  local sequence, due, mask, tenant, key, priority = string.match(record, '^(............)(............)#(.)([^,]*),([^,]*),([^,]*)')
  local line = key ~= '' and tenant .. ',' .. key
  return { id = id, mask = mask, turn = mask .. tenant, line = line, priority = priority, position = due .. sequence }
end

local function ready_member(m)
  return 'r' .. m.turn .. ',' .. m.priority .. m.position .. ',' .. m.id
end

-- Returns the id and the position in a ready member.
local function read_ready(member)
  local comma = string.find(member, ',', string.find(member, ',', 1, true) + 1, true)
  return string.sub(member, comma + 1), string.sub(member, comma - 24, comma - 1)
end

local function waiting_member(m)
  return 'w' .. m.line .. ',' .. m.position .. m.mask .. m.priority .. ',' .. m.id
end

-- Returns the bounds of the members that begin with a prefix and a comma.
local function range_of(prefix)
  return '[' .. prefix .. ',', '(' .. prefix .. '-'
end

return read_record, ready_member, read_ready, waiting_member, range_of
