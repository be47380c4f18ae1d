-- Reads a page from the start of a range of a list.
-- KEYS: list    ARGV: first index, last index, how many elements at most, the seam of the page before or ''
-- Replies: where the rest of the range begins and ends, and its seam, packed, if there is a rest
-- Attaches: the elements    Refuses with: "shifted"
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local read_range = import('range')
local open, position, spend_walk = import('list')

local function digest(key, index)
  local element = redis.call('LINDEX', key, int(index))
  spend(1, element and #element)
  return element and redis.sha1hex(element) or ''
end

return function(keys, first, last, most, seam)
  local key = keys[1]
  local list = open(key)
  first, last = math.max(position(list, first), 0), math.min(position(list, last), list.length - 1)
  -- A seam is the digests of the elements on either side of a page's end. One may have been replaced.
  if seam ~= '' and digest(key, first - 1) ~= string.sub(seam, 1, 40) and digest(key, first) ~= string.sub(seam, 41) then
    return false, 'shifted'
  end
  if first > last then
    return
  end
  local elements = read_range('LRANGE', key, first, math.min(last, first + most - 1))
  spend_walk(list, first, 256)
  first = first + #elements
  if first > last then
    return nil, nil, elements
  end
  return pack({ int(first), int(last), redis.sha1hex(elements[#elements]) .. digest(key, first) }), nil, elements
end
