-- Moves to the next step, whose arguments are then from `first` to before `arg_at` in ARGV.
-- Steps come in runs behind a header of seven bytes: how many steps, the index of their operation,
-- how many leading arguments each keeps from the step before it, and in two bytes each, how many
-- keys it has (0 for those of the step before) and how many arguments of its own.
if left == 0 then
  local repeats, index, keeps, keys_high, keys_low, own_high, own_low = string.byte(ARGV[arg_at], 1, 7)
  left, op_index, kept = repeats, index, keeps
  key_count, own, arg_at = keys_high * 256 + keys_low, own_high * 256 + own_low, arg_at + 1
  if key_count > 0 then
    keys = { unpack(KEYS, key_at + 1, key_at + key_count) }
  end
else
  for i = 1, key_count do
    keys[i] = KEYS[key_at + i]
  end
end
for i = 1, kept do
  ARGV[arg_at - i] = ARGV[first + kept - i]
end
left, key_at, first, arg_at = left - 1, key_at + key_count, arg_at - kept, arg_at + own
