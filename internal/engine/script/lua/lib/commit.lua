local reset_drafts = import('draft')

-- Checks the steps of one commit, and returns what pcall would for a single operation. Lua cannot
-- roll back, so no step writes until all have passed. If the steps are `guarded`, they are guards and
-- then one call, which keeps its reply.
-- Refuses with: the index of the step, a space, its reason
local function check_commit(operations, next_step, args, count)
  local guarded = operations.guarded
  if not guarded then
    reset_drafts()
  end
  local writes = {}
  for step = 1, count do
    local index, keys, first, last = next_step()
    local ok, reply, write, attachment = pcall(operations[index], keys, unpack(args, first, last))
    if not ok or reply == false then
      for _ = step + 1, count do
        next_step()
      end
      return ok, reply, ok and (step - 1) .. ' ' .. write
    elseif guarded and step == count then
      return ok, reply, write, attachment
    end
    writes[#writes + 1] = write
  end
  return true, nil, function()
    for i = 1, #writes do
      writes[i]()
    end
  end
end

return check_commit
