local now = import('clock')
local int = import('int')
local spend = import('budget')
local members_of = import('batch_state')

-- Begins a batch, which the caller must save. The batches' keys last for as long as it is open.
local function open_batch(q, name, keep)
  local serial = int(redis.call('HINCRBY', q.batches, '', '1'))
  redis.call('ZADD', q.batch_index, '-' .. serial, serial .. ' ' .. name)
  for _, key in ipairs({ q.batches, q.batch_index, q.batch_members }) do
    redis.call('PERSIST', key)
  end
  return { name = name, serial = serial, keep = tonumber(keep), sealed = false, deadline = 0, total = 0, done = 0, dead = 0, aborted = 0 }
end

-- Frees about `most` members of batches that have expired, and those batches that then have none. Reports whether
-- there may be more.
local function sweep_batches(q, most)
  while most > 0 do
    local entry = redis.call('ZRANGEBYSCORE', q.batch_index, '0', int(now()), 'LIMIT', '0', '1')[1]
    if not entry then
      return false
    end
    local serial, name = string.match(entry, '^(%d+) (.*)')
    local from, to = members_of(serial)
    local members = redis.call('ZRANGEBYLEX', q.batch_members, from, to, 'LIMIT', '0', int(most))
    if members[1] then
      redis.call('ZREM', q.batch_members, unpack(members))
    end
    if #members < most then
      redis.call('ZREM', q.batch_index, entry)
      if string.match(redis.call('HGET', q.batches, name) or '', '^%d+') == serial then
        redis.call('HDEL', q.batches, name)
      end
    end
    most = most - #members - 8
    spend(#members + 8)
  end
  return true
end

return open_batch, sweep_batches
