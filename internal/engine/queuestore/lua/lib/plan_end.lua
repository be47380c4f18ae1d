local draft = import('draft')

-- Notes for the later steps of a commit that a message is going to end. State is as for lib/finish.lua.
local function plan_end(q, id, state)
  local planned, notes = draft(q.messages, 'hash'), draft(q.state, 'hash')
  planned[id], notes.growth = false, (notes.growth or 0) - 1
  if q.wide and state then
    local retention = import('retention')
    local _, dedupe = retention(q, state)
    planned[id] = dedupe > 0 and 'ended'
  end
end

return plan_end
