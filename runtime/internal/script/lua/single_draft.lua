-- A single call has no later steps to tell of its writes. See atomic_draft.lua.
local function draft()
  return {}
end
