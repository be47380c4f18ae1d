-- Returns the first of some operations behind guards, which are the others. The guards' keys follow the
-- operation's, last guard first, and their arguments come before its own. `plan` has three bytes for each
-- guard: its operation, and how many keys and arguments it has.
-- Refuses: as the operation does, or with "guard " and the index of the guard
local function guarded(operations)
  return function(keys, plan, ...)
    local args, last_key, used = { ... }, #keys, 0
    for at = 1, #plan, 3 do
      local index, key_count, arg_count = string.byte(plan, at, at + 2)
      local own_keys = { unpack(keys, last_key - key_count + 1, last_key) }
      if operations[index](own_keys, unpack(args, used + 1, used + arg_count)) == false then
        return false, string.format('guard %d', (at - 1) / 3)
      end
      last_key, used = last_key - key_count, used + arg_count
    end
    return operations[1]({ unpack(keys, 1, last_key) }, unpack(args, used + 1))
  end
end

return guarded
