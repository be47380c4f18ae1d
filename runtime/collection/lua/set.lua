-- The steps of a set. Single calls need no checks, and use collection_command.lua.
-- KEYS: set    ARGV: member, and "strict" to refuse if that changes nothing
local function change(keys, member, strict, present, command, reason)
  local set = draft(keys[1], 'set')
  set.members = set.members or {}
  if strict then
    local was = set.members[member]
    if was == nil and not set.cleared then
      was = redis.call('SISMEMBER', keys[1], member) == 1
    end
    if (was or false) == present then
      return false, reason
    end
  end
  set.members[member] = present
  return nil, function()
    redis.call(command, keys[1], member)
  end
end
