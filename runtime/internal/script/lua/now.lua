local clock_millis, clock_micros

-- Redis's clock in milliseconds, and the microseconds past that. It stands still during a script.
local function now()
  if not clock_millis then
    local time = redis.call('TIME')
    local micros = tonumber(time[2])
    clock_micros = micros % 1000
    clock_millis = time[1] * 1000 + (micros - clock_micros) / 1000
  end
  return clock_millis, clock_micros
end
