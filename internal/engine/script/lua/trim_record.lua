-- Takes the reply out of a resend record, once the client has it. The sequence stays, to stop a late original.
-- KEYS: the record    ARGV: the sequence of the frame that was answered, the record's life in milliseconds
return function(keys, sequence, ttl)
  local record = keys[1]
  if redis.call('GETRANGE', record, 0, #sequence - 1) == sequence then
    redis.call('PEXPIRE', record, ttl) -- a full server refuses only a script's first write, and never this one
    redis.call('SET', record, sequence, 'KEEPTTL')
  end
end
