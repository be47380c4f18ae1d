-- A frame performs a batch of calls, once however often it is sent. Every script ends with this file.
-- KEYS: the calls' keys, on Cluster a key that never exists, then the resend record if `recorded`
-- ARGV: sequence, then steps as lib/steps.lua reads them; or, for a lone step, sequence, "" and its
-- arguments, with "-" in place of "" if the key that never exists is there; or sequence, "=" and what
-- lib/unfold.lua reads. An empty sequence withdraws the frame.
-- Replies: for each call whose outcome differs from the one before it, its index, a mark (+ reply,
-- ? refusal, ! error, > not run), the length of the text, a colon and the text. The outcome before the
-- first is an empty reply, and a lone step has just the mark and the text. If there are attachments, a
-- list of that, and of the index and attachment of each call that has one.

-- The assembler writes these two libraries for each script.
local recorded, when_full, record_ttl = import('mode')
local operation = import('operation')

local sequence, lone, record = ARGV[1], ARGV[2], nil
if sequence == '' then
  return ''
elseif recorded then
  record = KEYS[#KEYS]
  KEYS[#KEYS] = nil
  local last = redis.pcall('SET', record, sequence, 'PX', record_ttl, 'GET')
  if last and (type(last) == 'table' or last >= sequence) then
    local earlier_reply = import('resend')
    local reply = earlier_reply(record, sequence, record_ttl, last, when_full)
    if reply then
      return reply
    end
  end
end

local outcome = import('outcome')
local said, attached, failure
if lone == '' or lone == '-' then
  if lone == '-' then
    KEYS[#KEYS] = nil
  end
  local mark, text, attachment = outcome(pcall(operation, KEYS, unpack(ARGV, 3)))
  said = (mark ~= '+' or text ~= '') and mark .. text or ''
  attached, failure = attachment and { '', 0, attachment }, mark == '!' and text
else
  local run_batch = import('batch')
  local keys, args = KEYS, ARGV
  if lone == '=' then
    local unfold = import('unfold')
    keys, args = unfold(KEYS, sequence, unpack(ARGV, 3))
  end
  said, attached, failure = run_batch(operation, keys, args)
end

if recorded then
  if said ~= '' then
    redis.call('SET', record, sequence .. said, 'KEEPTTL')
  end
elseif failure then
  -- With a record, its write has answered for the server already.
  local server_error = import('server_error')
  local reply = server_error(failure)
  if reply then
    return reply
  end
end
if attached then
  attached[1] = said
  return attached
end
return said
