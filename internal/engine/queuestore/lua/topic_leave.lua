-- Deletes a group with all its messages.
-- KEYS: the history's, all of the group's queue    ARGV: the group
-- Refuses: "absent"
local find_group = import('groups')
local open_history, set_cursor = import('history')
local tend = import('tend')

return function(keys, group)
  local h = open_history(keys, 8)
  local from, to = find_group(h.groups, group)
  if not from then
    return false, 'absent'
  end
  redis.call('UNLINK', unpack(keys, 9))
  h.groups = string.sub(h.groups, 1, from - 1) .. string.sub(h.groups, to)
  set_cursor(h, group, nil)
  tend(h)
end
