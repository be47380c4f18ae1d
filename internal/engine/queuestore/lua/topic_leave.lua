-- Deletes a group with all its messages.
-- KEYS: groups, all keys of the group's queue    ARGV: the group
-- Refuses: "absent"
local find_group = import('groups')

return function(keys, group)
  local registry = unpack(keys)
  local groups = redis.call('GET', registry)
  local from, to = find_group(groups, group)
  if not from then
    return false, 'absent'
  end
  redis.call('UNLINK', unpack(keys))
  groups = string.sub(groups, 1, from - 1) .. string.sub(groups, to)
  if groups ~= '' then
    redis.call('SET', registry, groups)
  end
end
