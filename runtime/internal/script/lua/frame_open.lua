-- A frame performs a batch of calls, once however often it is sent. It is this file, single.lua or
-- atomic.lua, and frame_close.lua. A lone call spends much of its time entering the script, so the
-- usual path makes no closure or table that it can do without.
-- KEYS: the calls' keys, then the resend record if `recorded`    ARGV: sequence, then the calls
-- Replies: for each call with something to say, its index, a mark (+ reply, ? refusal, ! error),
-- the length of the text, a colon and the text. If there are attachments, a list of that, and of
-- the index and attachment of each call that has one.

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
  if last and string.sub(last, 1, #sequence) >= sequence then
    redis.call('SET', record, last, 'PX', record_ttl)
    if string.sub(last, 1, #sequence) > sequence then
      return redis.error_reply('ERR rgen: this request was overtaken by a later one')
    end
    return string.sub(last, #sequence + 1)
  end
end

local key_at, arg_at, keys, call = 1, 2, nil, 0
local said, more, attached = '', nil, nil
while ARGV[arg_at] do
