-- A frame performs a batch of calls, once however often it is sent. It is this file, single.lua or
-- atomic.lua, and frame_close.lua. A lone call spends much of its time entering the script, so the
-- usual path makes no closure or table that it can do without.
-- KEYS: the calls' keys, then the resend record if `recorded`
-- ARGV: sequence, then the calls; or sequence, "" and the arguments of a lone step
-- Replies: for each call whose outcome differs from the one before it, its index, a mark (+ reply,
-- ? refusal, ! error), the length of the text, a colon and the text. The outcome before the first
-- is an empty reply, and a lone step has just the mark and the text. If there are attachments, a
-- list of that, and of the index and attachment of each call that has one.

local sequence, record = ARGV[1], nil
if recorded then
  record = KEYS[#KEYS]
  KEYS[#KEYS] = nil
  -- Redis refuses only a script's first write for lack of memory, so this one answers for all.
  local last = redis.pcall('SET', record, sequence, 'PX', record_ttl, 'GET')
  if type(last) == 'table' then
    if not (frees and string.find(last.err, 'OOM ', 1, true)) then
      local failure = last.err
      --include server_error
      return last
    end
    redis.call('PEXPIRE', record, record_ttl)
    last = redis.call('SET', record, sequence, 'PX', record_ttl, 'GET')
  end
  if last and last >= sequence then
    redis.call('SET', record, last, 'PX', record_ttl)
    if string.sub(last, 1, #sequence) > sequence then
      return redis.error_reply('ERR rgen: this request was overtaken by a later one')
    end
    return string.sub(last, #sequence + 1)
  end
end

local lone, keys, first, key_at, arg_at = ARGV[2] == '', KEYS, 3, 0, 2
local left, op_index, kept, key_count, own = 0, 0, 0, 0, 0 -- see step.lua
local call, said, more, attached, last_mark, last_reply = 0, '', nil, nil, '+', ''
while left > 0 or ARGV[arg_at] do
