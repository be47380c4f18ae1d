local int = import('int')
local pending_member, labels_of = import('record')
local end_leases = import('end_leases')
local finish = import('finish')

-- Makes a leased message pending again, at `due` or else in its old place, and returns when that is.
-- It keeps its key. `left` is the state to leave, which is "0" if no attempt has counted.
-- A debounced message whose key has had a newer offer is aborted instead, and never due.
local function put_back(q, id, record, state, left, due)
  if q.wide and string.find(state, ',%*%d+;$') then
    local is_outdated = import('debounced')
    if is_outdated(q, id, record) then
      finish(q, 'aborted', { id }, { state })
      return math.huge
    end
  end
  local holds_key = end_leases(q, { id }, { state })[1]
  if left == '0' and not (holds_key and due) then -- a snoozed holder has started, and so must not be displaced
    redis.call('HDEL', q.state, id)
  else
    redis.call('HSET', q.state, id, left)
  end
  due = due or tonumber(string.sub(record, 13, 24), 16) or 0
  redis.call('ZADD', q.pending, int(due), pending_member(id, record))
  return due
end

-- Moves a leased message to the dead letters.
local function dead_letter(q, id, record, state, attempts, reason)
  local labels = labels_of(record)
  local envelope = string.sub(record, 25 + #labels)
  local entry = q.tell_death and q.tell_death(id, state, attempts, reason, envelope, labels)
  if not entry then
    local add_letter = import('letter')
    entry = add_letter(q.dead, id, attempts, reason, envelope, labels)
  end
  if string.find(labels, ',%*%d+;$') then
    local line_of, is_outdated, newest_letter = import('debounced')
    if line_of(labels) and not is_outdated(q, id, record) then
      redis.call('ZADD', q.lines, '0', newest_letter(line_of(labels), entry))
    end
  end
  finish(q, 'dead', { id }, { state }, { reason })
end

return put_back, dead_letter
