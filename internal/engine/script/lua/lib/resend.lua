local server_error, out_of_memory = import('server_error')
local note_full = import('memory')

-- Handles a resend record that could not be written, or that held this frame's sequence or a later
-- one. `last` is what the write returned. Returns the script's reply, or nothing if the frame is to run.
local function earlier_reply(record, sequence, ttl, last, when_full)
  if type(last) == 'table' then
    if not (when_full and out_of_memory(last.err)) then
      return server_error(last.err) or last
    end
    note_full()
    -- Redis refuses only a script's first write for lack of memory, and never this one.
    redis.call('PEXPIRE', record, ttl)
    last = redis.call('SET', record, sequence, 'PX', ttl, 'GET')
  end
  if last and last >= sequence then
    redis.call('SET', record, last, 'PX', ttl)
    if string.sub(last, 1, #sequence) > sequence then
      return redis.error_reply('ERR rgen: this request was overtaken by a later one')
    end
    return string.sub(last, #sequence + 1)
  end
end

return earlier_reply
