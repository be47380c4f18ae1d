-- Adds floats. Returns short text that reads back as the same double, and a function whose sign
-- says how the sum compares with a limit; or nothing if `a` is no number. Text is converted by
-- arithmetic, because the embedded server's tonumber knows no exponents.
local function add_floats(a, b)
  local ok, sum = pcall(function()
    return a * 1.0 + b * 1.0 -- integers of Lua 5.4 would wrap around
  end)
  if not ok and (a == 'NaN' or a == '+Inf' or a == '-Inf') then -- which only Lua 5.1 reads
    sum = a == 'NaN' and 0 / 0 or a == '+Inf' and math.huge or -math.huge
  elseif not ok then
    return
  end
  local text = string.format('%.17g', sum)
  if math.abs(sum) < 1e308 then -- fewer digits could round past the largest double
    for _, format in ipairs({ '%.16g', '%.15g' }) do
      local shorter = string.format(format, sum)
      if shorter * 1.0 == sum then
        text = shorter
      end
    end
  end
  return text, function(limit)
    return sum - limit
  end
end

return add_floats
