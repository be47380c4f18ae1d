-- Takes what pcall returned for an operation, and performs the writes that the operation asked for.
-- Returns a mark (+ reply, ? refusal, ! error), its text, and any attachment.
local function outcome(ok, reply, write, attachment)
  if reply == false then
    return '?', write -- which is the reason
  end
  if ok and write then
    local written, failure = pcall(write)
    if not written then
      ok, reply = false, failure
    end
  end
  if ok then
    return '+', reply or '', attachment
  end
  return '!', type(reply) == 'table' and reply.err or tostring(reply)
end

return outcome
