-- Whether the server was out of memory when this run began. Only an operation that runs on a full server can find that it was.
local full = false

local function note_full()
  full = true
end

local function is_full()
  return full
end

return note_full, is_full
