-- Joins a list of strings, in which false stands for a missing one, into one reply.
-- script.Unpack takes it apart.
local function pack(list)
  local out, size, label = {}, 0, '0:'
  for i = 1, #list do
    local item = list[i]
    if item and #item ~= size then -- formatting is slow, and most neighbours are equally long
      size = #item
      label = string.format('%d:', size)
    end
    out[2 * i - 1], out[2 * i] = item and label or ':', item or ''
  end
  return table.concat(out)
end

return pack
