-- A whole number as text. Concatenating one instead would keep only 14 digits.
local function int(n)
  return string.format('%d', n)
end

return int
