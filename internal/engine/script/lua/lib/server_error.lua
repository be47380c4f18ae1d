-- Reports whether a failure says that the server is out of memory.
local function out_of_memory(failure)
  return string.find(failure, 'OOM ', 1, true) or string.find(failure, 'Out of memory', 1, true)
end

-- If a failure is about the server, not the call, returns it as an error reply. A script that ends
-- with one makes the client look for another server.
local function server_error(failure)
  for _, code in ipairs({ 'READONLY', 'NOREPLICAS', 'MISCONF', 'OOM' }) do
    local found = string.find(failure, code .. ' ', 1, true)
    if found then
      return redis.error_reply(string.sub(failure, found))
    end
  end
  if string.find(failure, 'access a non local key', 1, true) then -- how a replica of Valkey 9 refuses a write
    return redis.error_reply('READONLY ' .. failure)
  elseif out_of_memory(failure) then
    return redis.error_reply('OOM ' .. failure)
  end
end

return server_error, out_of_memory
