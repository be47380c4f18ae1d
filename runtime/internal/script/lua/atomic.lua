-- Performs one call of many steps: their number, then each step behind the index of its operation.
-- Lua cannot roll back, so all of them are checked before the first one writes.
-- Refuses with: the index of the step, a space, its reason
local function perform()
  local count = tonumber(ARGV[at.arg])
  at.arg = at.arg + 1
  at.drafts = {}
  local commits, stopped = {}, nil
  for step = 0, count - 1 do
    local op = ops[tonumber(ARGV[at.arg])]
    at.arg = at.arg + 1
    local ok, reply, commit = plan(stopped and type or op) -- type only steps over the arguments
    if not stopped then
      if not ok then
        stopped = { false, reply }
      elseif reply == false then
        stopped = { true, false, step .. ' ' .. commit }
      elseif commit then
        commits[#commits + 1] = commit
      end
    end
  end
  if stopped then
    return stopped[1], stopped[2], stopped[3]
  end
  return pcall(function()
    for _, commit in ipairs(commits) do
      commit()
    end
  end)
end
