-- The usual end of a contended hold, without the closures and reads of lock_admit.lua: the only
-- holder leaves, and a live waiter of the same weight takes the whole lock. Returns if that was so.
--include lock_tell
local heir = not keys[4] and redis.call('ZRANGE', keys[3], '0', '0')[1]
if heir then
  local found = redis.call('HMGET', keys[1], 'state', ticket, heir)
  local last, unchanged, used = string.match(found[1] or '', '^(%d+)( (%d+) .*)$')
  local expiry, terms, weight = string.match(found[3] or '', '^0 (%d+) ((%d+) 0 .*)$')
  local token, millis = stamp(), now()
  if used and used == weight and used == string.match(found[2] or '', '^[1-9]%d* %d+ (%d+) ')
    and tonumber(expiry) > millis and tonumber(token) > tonumber(last)
    and tonumber(redis.call('ZSCORE', keys[2], ticket) or 0) > millis then
    redis.call('ZADD', keys[2], expiry, heir)
    redis.call('ZREM', keys[2], ticket)
    redis.call('ZREM', keys[3], heir)
    redis.call('HSET', keys[1], 'state', token .. unchanged, heir, token .. ' ' .. string.sub(token, 1, -4) .. ' ' .. terms)
    redis.call('HDEL', keys[1], ticket)
    tell(keys[1], heir, token)
    return
  end
end
