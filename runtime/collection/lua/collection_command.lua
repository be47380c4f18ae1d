-- Runs one command that answers with a number. It is never a step of Atomic.
-- KEYS: the object    ARGV: the usual answer, the command, its arguments after the key
-- Replies: the answer, unless it is the usual one
return function(keys, usual, command, ...)
  local answer = int(redis.call(command, keys[1], ...))
  return answer ~= usual and answer or nil
end
