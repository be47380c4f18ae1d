-- Adds floats. Returns short text that reads back as the same double, and a function whose sign
-- says how the sum compares with a limit; or nothing if `a` is no number. Text is converted by
-- arithmetic, because the embedded server's tonumber knows no exponents.
local function add_floats(a, b)
  local ok, sum = pcall(function()
    return a + b
  end)
  if not ok then
    return
  end
  local text
  for _, format in ipairs({ '%.15g', '%.16g', '%.17g' }) do
    text = string.format(format, sum)
    if text + 0 == sum then
      break
    end
  end
  return text, function(limit)
    return sum - limit
  end
end
