local clock, clock_millis

-- Redis's clock in microseconds, as text. It stands still during a script.
local function stamp()
  if not clock then
    local time = redis.call('TIME')
    clock = #time[2] == 6 and time[1] .. time[2] or time[1] .. string.rep('0', 6 - #time[2]) .. time[2]
  end
  return clock
end

-- The same clock in milliseconds, as a number.
local function now()
  clock_millis = clock_millis or tonumber(string.sub(stamp(), 1, -4))
  return clock_millis
end
