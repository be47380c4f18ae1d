-- Returns the draft of a list, with the length that it has after the earlier steps.
local function open(key)
  local list = draft(key, 'list')
  list.length = list.length or list.cleared and 0 or redis.call('LLEN', key)
  return list
end

-- Counts a negative index from the end.
local function position(list, index)
  index = tonumber(index)
  return index < 0 and index + list.length or index
end
