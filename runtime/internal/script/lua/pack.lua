-- Joins a list of strings, in which false stands for a missing one, into one reply.
-- script.Unpack takes it apart.
local function pack(list)
  local out = {}
  for i = 1, #list do
    local item = list[i]
    out[2 * i - 1] = item and string.format('%d:', #item) or ':'
    out[2 * i] = item or ''
  end
  return table.concat(out)
end
