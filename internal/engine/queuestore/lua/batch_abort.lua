-- Seals a batch, and aborts the next of its members that have not ended. A batch that has not begun ends empty.
-- KEYS: all of a queue's    ARGV: settings, the batch, "" or the last reply
-- Replies: the last member that it looked at, or "" if there are no more
-- Refuses: "absent", if there is no such batch and the settings have no keep
local spend, exhausted = import('budget')
local open_queue, check_wide, check_batch_keys = import('keys')
local labels_of = import('record')
local retention = import('retention')
local abort = import('abort')
local read_batch, members_of = import('batch_state')
local save_batch = import('batches')
local open_batch = import('batch_upkeep')

return function(keys, settings, name, cursor)
  local q = open_queue(keys, settings)
  local b = read_batch(q, name)
  if not b and cursor == '' and not q.settings.keep then
    return false, 'absent'
  elseif b and b.deadline > 0 or cursor ~= '' and not (b and string.match(cursor, '^%d+') == b.serial) then
    return
  end
  redis.call('HLEN', q.messages)
  redis.call('HLEN', q.state)
  redis.call('ZCARD', q.pending)
  redis.call('ZCARD', q.leased)
  check_wide(q)
  if not b then
    check_batch_keys(q)
    b = open_batch(q, name, q.settings.keep)
  end
  if not b.was_aborted then
    b.sealed, b.was_aborted = true, true
    save_batch(q, b)
  end

  local from, to = members_of(b.serial)
  local members = redis.call('ZRANGEBYLEX', q.batch_members, cursor == '' and from or '(' .. cursor, to, 'LIMIT', '0', '1000')
  for _, member in ipairs(members) do
    local id = string.sub(member, #b.serial + 2)
    local record = redis.call('HGET', q.messages, id)
    -- A member that has ended may have left its id to another message.
    if record and select(3, retention(q, labels_of(record))) == name then
      abort(q, id, record)
    end
    spend(2, #(record or ''))
    if exhausted() then
      return member
    end
  end
  return members[1000]
end
