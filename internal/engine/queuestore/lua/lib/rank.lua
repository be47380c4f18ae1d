local int = import('int')

-- Compares as Redis does. Lua's own comparison follows the server's locale.
local function sorts_after(a, b)
  for i = 1, math.min(#a, #b) do
    if string.byte(a, i) ~= string.byte(b, i) then
      return string.byte(a, i) > string.byte(b, i)
    end
  end
  return #a > #b
end

-- Returns the first rank in a sorted set that comes after a score and a member, which may have left it.
local function rank_after(key, score, member)
  local low, high = redis.call('ZCOUNT', key, '-inf', '(' .. score), redis.call('ZCOUNT', key, '-inf', score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if sorts_after(redis.call('ZRANGE', key, int(middle), int(middle))[1], member) then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

return rank_after
