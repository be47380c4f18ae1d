local pending_member, mask_of, labels_of = import('record')

-- Takes a message that is not leased out of the sets in which it waits. If it holds its key, that passes on, unless
-- `keep_key` is set. Returns its state followed by its labels, and what lib/members.lua reads if it is scheduled.
local function withdraw(q, id, record, keep_key)
  local m
  redis.call('ZREM', q.pending, pending_member(id, record))
  if (mask_of(record) or 0) > 0 then
    local read_record = import('members')
    local unfile, release_key = import('lines')
    m = read_record(id, record)
    unfile(q, m)
    if not keep_key then
      release_key(q, m)
    end
  end
  return (redis.call('HGET', q.state, id) or '0') .. labels_of(record), m
end

return withdraw
