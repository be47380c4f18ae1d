-- Performs one call of the script's only operation.
local function perform()
  local ok, reply, commit = plan(ops[1])
  if ok and reply ~= false and commit then
    local done, failure = pcall(commit)
    if not done then
      return false, failure
    end
  end
  return ok, reply, commit
end
