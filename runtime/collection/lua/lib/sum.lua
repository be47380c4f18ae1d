local int = import('int')

-- Adds delta to a stored number. `class` is "int" or "float", `lowest` and `highest` are the limits
-- of its Go type, and `min` and `max` the caller's bounds or ''. All are text.
-- Returns the sum, or false and one of "below ", "above ", "overflow " and "garbled " with the
-- stored number.
local function add(stored, delta, class, lowest, highest, min, max)
  local sum, compare
  if class == 'float' then
    local add_floats = import('sum_float')
    sum, compare = add_floats(stored, delta)
  elseif #stored > 21 or not (stored == '0' or string.find(stored, '^%-?[1-9]%d*$')) then
    sum = nil
  elseif #stored < 16 and #delta < 16 then
    -- A double holds this sum exactly, and a limit that it has to round is far away.
    local n = stored + 0.0 + delta -- an integer of Lua 5.4 would wrap around below
    sum, compare = int(n), function(limit)
      return n - limit
    end
  else
    local add_wide = import('sum_wide')
    sum, compare = add_wide(stored, delta)
  end
  local reason
  if not sum then
    reason = 'garbled '
  elseif min ~= '' and compare(min) < 0 then
    reason = 'below '
  elseif max ~= '' and compare(max) > 0 then
    reason = 'above '
  elseif compare(lowest) >= 0 and compare(highest) <= 0 then
    return sum
  end
  return false, (reason or 'overflow ') .. string.sub(stored, 1, 64)
end

return add
