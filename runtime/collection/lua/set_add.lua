-- Adds a member. Refuses with: "exists"
--include set
return function(keys, member, strict)
  return change(keys, member, strict, true, 'SADD', 'exists')
end
