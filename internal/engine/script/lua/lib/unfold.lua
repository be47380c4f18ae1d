-- Returns the keys and arguments of a frame that had too many for one command. `places` has the index of
-- each key among the distinct ones, and `lengths` that of each argument in `texts`, in four bytes each.
local function unfold(distinct, sequence, places, lengths, texts)
  local function number(list, i)
    local a, b, c, d = string.byte(list, 4 * i - 3, 4 * i)
    return ((a * 256 + b) * 256 + c) * 256 + d
  end
  local keys, args, at = {}, { sequence }, 0
  for i = 1, math.floor(#places / 4) do
    keys[i] = distinct[number(places, i)]
  end
  for i = 1, math.floor(#lengths / 4) do
    local ends = at + number(lengths, i)
    args[i + 1], at = string.sub(texts, at + 1, ends), ends
  end
  return keys, args
end

return unfold
