-- Deletes a group with all its messages.
-- KEYS: groups, the five keys of the group's queue    ARGV: the group
-- Refuses: "absent"
return function(keys, group)
  local groups = ',' .. (redis.call('GET', keys[1]) or '')
  local from, to = string.find(groups, ',' .. group .. ',', 1, true)
  if not from then
    return false, 'absent'
  end
  redis.call('UNLINK', unpack(keys))
  groups = string.sub(groups, 2, from) .. string.sub(groups, to + 1)
  if groups ~= '' then
    redis.call('SET', keys[1], groups)
  end
end
