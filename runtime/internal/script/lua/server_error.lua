-- If `failure` is about the server, ends the script with it, so that the client looks for another.
for _, code in ipairs({ 'READONLY', 'NOREPLICAS', 'MISCONF', 'OOM' }) do
  local found = string.find(failure, code .. ' ', 1, true)
  if found then
    return redis.error_reply(string.sub(failure, found))
  end
end
