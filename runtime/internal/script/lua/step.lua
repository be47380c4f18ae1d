-- Moves past the next step in ARGV, which is laid out as: number of keys (0 for the keys of the
-- step before), number of arguments, arguments. Those are then from `first` to before `arg_at`.
local key_count, first = tonumber(ARGV[arg_at]), arg_at + 2
arg_at = first + ARGV[first - 1]
if key_count == #KEYS then
  keys = KEYS
elseif key_count > 0 then
  keys = { unpack(KEYS, key_at, key_at + key_count - 1) }
  key_at = key_at + key_count
end
