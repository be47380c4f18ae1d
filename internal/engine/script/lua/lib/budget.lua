-- One script run may handle 1 MiB or about 8,000 commands, which takes Redis 10 to 20 ms.
local left = 1048576

-- Counts work that has been done, and reports whether the budget is used up.
local function spend(commands, bytes)
  left = left - commands * 128 - (bytes or 0)
  return left <= 0
end

local function exhausted()
  return left <= 0
end

return spend, exhausted
