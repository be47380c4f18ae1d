-- Performs one call of the script's only operation.
if lone then
  arg_at = #ARGV + 1
else
  --include step
end
local ok, reply, reason, attachment = pcall(op, keys, unpack(ARGV, first, arg_at - 1))
if reason and reply ~= false then
  local failure
  ok, failure = pcall(reason) -- which is the commit
  if not ok then
    reply = failure
  end
end
