--include queue_record
--include queue_forget

-- Makes a leased message pending again, at `due` or else in its old place, and returns when that is.
local function put_back(keys, id, record, attempts, due)
  due = due or tonumber(string.sub(record, 13, 24), 16) or 0
  redis.call('ZREM', keys[4], id)
  redis.call('ZADD', keys[2], int(due), member_of(id, record))
  if attempts == '0' then
    redis.call('HDEL', keys[3], id)
  else
    redis.call('HSET', keys[3], id, attempts)
  end
  return due
end

-- Moves a leased message to the dead letters, which frees its id.
local function bury(keys, bounded, id, record, attempts, reason)
  redis.call('XADD', keys[5], '*', 'id', id, 'attempts', attempts, 'reason', reason, 'envelope', string.sub(record, 25))
  redis.call('ZREM', keys[4], id)
  forget(keys, bounded, id)
end
