-- Removes a member. Refuses with: "absent"
--include set
return function(keys, member, strict)
  return change(keys, member, strict, false, 'SREM', 'absent')
end
