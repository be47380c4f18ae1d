local now = import('clock')

-- Returns the time that "" (now), "+DELAY" or "@TIME" stands for. It is never early, or in the past.
local function due_of(when)
  local millis = now()
  if when == '' then
    return millis
  end
  local n = tonumber(string.sub(when, 2))
  return string.sub(when, 1, 1) == '+' and millis + 1 + n or math.max(millis, n)
end

return due_of
