-- A shortcut through release.lua, at half its cost, for the usual end of a contended hold: the only
-- holder leaves, and a live waiter of the same weight takes the whole lock. A test holds the two together.
-- Every waiter waits for this code, so it keeps times as text: converting one costs as much as a command.
local stamp = import('clock')

-- Returns weight and expiry of a live waiter that enters only an empty lock, and its terms.
local function exclusive_waiter(entry, time)
  local expiry, terms, weight = string.match(entry or '', '^0 (%d+) ((%d+) 0 .*)$')
  if expiry and #expiry == #time and expiry > time then
    return weight, expiry, terms
  end
end

-- Returns the reply and the function that does the hand-off's writes, or nothing if the case is another.
-- If the next holder's ticket starts with `client`, the reply tells of the hand-off in place of a message.
local function plan_hand_off(key, holders, waiters, ticket, client)
  local queue = redis.call('ZRANGE', waiters, '0', '1')
  local first = queue[1]
  if not first then
    return
  end
  local found, token = redis.call('HMGET', key, 'state', ticket, first, queue[2] or first), stamp()
  local time = string.sub(token, 1, -4)
  local last_token, rest_of_state, used = string.match(found[1] or '', '^(%d+)( (%d+) .*)$')
  local weight, expiry, terms = exclusive_waiter(found[3], time)
  if weight and used == weight and used == string.match(found[2] or '', '^[1-9]%d* %d+ (%d+) ')
    and exclusive_waiter(found[4], time) and #token == #last_token and token > last_token
    and redis.call('ZRANGEBYSCORE', holders, '(' .. time, '+inf')[1] == ticket then
    local reply = client == string.sub(first, 1, 16) and first .. ' ' .. token or nil
    local state, entry = token .. rest_of_state, token .. ' ' .. time .. ' ' .. terms
    return reply, function()
      redis.call('ZADD', holders, expiry, first)
      redis.call('ZREM', holders, ticket)
      redis.call('ZREM', waiters, first)
      redis.call('HSET', key, 'state', state, first, entry)
      redis.call('HDEL', key, ticket)
      if not reply then
        local notify = import('notify')
        notify(key, first, token)
      end
    end
  end
end

return plan_hand_off
