-- Performs one call of many steps: their number, then the steps.
-- Lua cannot roll back, so all of them are checked before the first one writes.
-- Refuses with: the index of the step, a space, its reason
local ok, reply, reason, attachment = true, nil, nil, nil
local commits, count = {}, tonumber(ARGV[arg_at])
arg_at, current.drafts = arg_at + 1, {}
for index = 0, count - 1 do
  --include step
  if ok and not reason then
    local passed, result, commit = pcall(ops[op_index], keys, unpack(ARGV, first, arg_at - 1))
    if not passed then
      ok, reply = false, result
    elseif result == false then
      reply, reason = false, index .. ' ' .. commit
    elseif commit then
      commits[#commits + 1] = commit
    end
  end
end
for i = 1, reason and 0 or #commits do
  if ok then
    ok, reply = pcall(commits[i])
  end
end
if ok and not reason then
  reply = nil
end
