local reset_drafts = import('draft')

-- Checks the steps of one commit, and returns what pcall would for a single operation. Lua cannot
-- roll back, so no step writes until all have passed.
-- Refuses with: the index of the step, a space, its reason
local function check_commit(operations, next_step, args, count)
  reset_drafts()
  local writes = {}
  for step = 1, count do
    local index, keys, first, last = next_step()
    local ok, reply, write = pcall(operations[index], keys, unpack(args, first, last))
    if not ok or reply == false then
      for _ = step + 1, count do
        next_step()
      end
      return ok, reply, ok and (step - 1) .. ' ' .. write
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
