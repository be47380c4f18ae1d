local int = import('int')
local wake = import('wake')

-- `q.turns` ranks the tenants that have a ready message. A negative score is a place in the rotation.
-- A positive one is the time until which a rate holds the tenant back, or else this one:
local parked = 2 ^ 52 -- until one of its active messages ends

-- Moves tenants to the back of the rotation, in the order in which they first come in a list, and returns how many
-- it moved. The condition is "NX" for only those without a score, or "XX" for only those with one.
local function to_the_back(q, turns, condition)
  local place = tonumber(redis.call('ZREVRANGEBYSCORE', q.turns, '(0', '-inf', 'WITHSCORES', 'LIMIT', '0', '1')[2] or -parked)
  local places, n, seen = {}, 0, {}
  for i = 1, #turns do
    local turn = turns[i]
    if not seen[turn] then
      place, n, seen[turn] = place + 1, n + 2, true
      places[n - 1] = int(place)
      places[n] = turn
    end
  end
  return redis.call('ZADD', q.turns, condition, 'CH', unpack(places))
end

-- Puts tenants into the rotation, unless they have a score.
local function join_turns(q, turns)
  if to_the_back(q, turns, 'NX') > 0 then
    wake(q)
  end
end

return parked, to_the_back, join_turns
