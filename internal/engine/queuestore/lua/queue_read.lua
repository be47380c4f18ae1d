-- Reads a piece of a message's record.
-- KEYS: messages    ARGV: id, how many bytes to skip, how many to read
-- Replies: the size of the whole record
-- Attaches: the piece
local int = import('int')
local spend = import('budget')

return function(keys, id, skip, length)
  local messages = unpack(keys)
  local record = redis.call('HGET', messages, id) or ''
  spend(1, #record)
  return int(#record), nil, { string.sub(record, skip + 1, skip + length) }
end
