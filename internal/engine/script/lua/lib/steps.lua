-- Returns a function that moves to the next step of a frame. That gives the index of the step's
-- operation, its keys, and where in `args` its arguments begin and end; or nothing after the last.
--
-- Steps come in runs behind a header of seven bytes: how many steps, the index of their operation,
-- how many leading arguments each keeps from the step before it, and in two bytes each, how many
-- keys it has (0 for those of the step before) and how many arguments of its own.
local function read_steps(all_keys, args, arg_at)
  local keys, first, key_at = nil, 0, 0
  local left, index, kept, key_count, own = 0, 0, 0, 0, 0
  return function()
    if left > 0 then
      for i = 1, key_count do
        keys[i] = all_keys[key_at + i]
      end
    elseif args[arg_at] then
      local keys_high, keys_low, own_high, own_low
      left, index, kept, keys_high, keys_low, own_high, own_low = string.byte(args[arg_at], 1, 7)
      key_count, own, arg_at = keys_high * 256 + keys_low, own_high * 256 + own_low, arg_at + 1
      if key_count > 0 then
        keys = { unpack(all_keys, key_at + 1, key_at + key_count) }
      end
    else
      return
    end
    for i = 1, kept do
      args[arg_at - i] = args[first + kept - i]
    end
    left, key_at, first, arg_at = left - 1, key_at + key_count, arg_at - kept, arg_at + own
    return index, keys, first, arg_at - 1
  end
end

return read_steps
