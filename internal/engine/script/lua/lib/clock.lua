local micros, millis

-- Redis's clock in microseconds, as text. It stands still during a script.
local function stamp()
  if not micros then
    local time = redis.call('TIME')
    local fraction = time[2] .. '' -- some servers give numbers
    micros = #fraction == 6 and time[1] .. fraction or time[1] .. string.rep('0', 6 - #fraction) .. fraction
  end
  return micros
end

-- The same clock in milliseconds, as a number.
local function now()
  millis = millis or tonumber(string.sub(stamp(), 1, -4))
  return millis
end

return now, stamp
