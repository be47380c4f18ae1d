local read_record, range_of = import('members')

-- A debounced message has "*FIRST" in place of a batch in its labels, where FIRST is when the first of the offers
-- that it stands for was made. Its key has at most one such message that is not leased. A dead letter that is still
-- the newest value of its key has the member "d LINE , ENTRY" in `q.lines`, and only such a letter can be requeued.

-- Returns FIRST from some labels, or from a state that ends with them, or nil.
local function first_offer(labels)
  return tonumber(string.match(labels, ',%*(%d+);$') or '')
end

-- Returns the line in labels, or in a body that starts with them, or false.
local function line_of(labels)
  return read_record('', string.rep('0', 24) .. labels).line
end

-- Reports whether a newer debounced message waits for the key of a leased one.
local function is_outdated(q, id, record)
  local line = read_record(id, record).line
  local from, to = range_of('w' .. (line or ''))
  local last = line and redis.call('ZREVRANGEBYLEX', q.lines, to, from, 'LIMIT', '0', '1')[1]
  local newer = last and redis.call('HGET', q.messages, string.match(last, '^[^,]*,[^,]*,[^,]*,(.*)'))
  return newer and first_offer(string.match(newer, '^[^;]*;')) ~= nil
    and tonumber(string.sub(newer, 1, 12), 16) > tonumber(string.sub(record, 1, 12), 16)
end

local function newest_letter(line, entry)
  return 'd' .. line .. ',' .. entry
end

return first_offer, line_of, is_outdated, newest_letter
