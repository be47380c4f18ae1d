local int = import('int')
local wake = import('wake')

-- `q.turns` ranks the tenants that have a ready message. A negative score is a place in the rotation.
-- A positive one is the time until which a rate holds the tenant back, or else this one:
local parked = 2 ^ 52 -- until one of its active messages ends

-- Returns a score behind all that are in the rotation.
local function last_place(q)
  q.place = (q.place or tonumber(redis.call('ZREVRANGEBYSCORE', q.turns, '(0', '-inf', 'WITHSCORES', 'LIMIT', '0', '1')[2] or -parked)) + 1
  return int(q.place)
end

-- Moves those of some tenants to the back of the rotation whose scores, or false for none, pass a test.
local function enter_rotation(q, turns, test)
  local places, entered = {}, {}
  for i, score in ipairs(redis.call('ZMSCORE', q.turns, unpack(turns))) do
    local turn = turns[i]
    if not entered[turn] and test(score) then
      local n = #places
      places[n + 1], places[n + 2], entered[turn] = last_place(q), turn, true
    end
  end
  if places[1] then
    redis.call('ZADD', q.turns, unpack(places))
    wake(q)
  end
end

-- Puts tenants into the rotation, unless they have a score.
local function join_turns(q, turns)
  enter_rotation(q, turns, function(score)
    return not score
  end)
end

-- Puts tenants back into the rotation that were waiting for an active message to end.
local function unpark(q, turns)
  enter_rotation(q, turns, function(score)
    return score and tonumber(score) >= parked
  end)
end

return parked, last_place, join_turns, unpark
