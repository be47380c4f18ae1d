-- Performs a batch of calls, once however often it is sent.
-- KEYS: the calls' keys, then the resend record if `recorded`    ARGV: sequence, then the calls
-- Replies: for each call with something to say, its index, a mark (+ reply, ? refusal, ! error),
-- the length of the text, a colon and the text

local sequence, record = ARGV[1], KEYS[#KEYS]

-- Errors that are about the server go back as such, so that the client looks for another.
local function server_error(text)
  for _, code in ipairs({ 'READONLY', 'NOREPLICAS', 'MISCONF', 'OOM' }) do
    local at = string.find(text, code .. ' ', 1, true)
    if at then
      return redis.error_reply(string.sub(text, at))
    end
  end
end

if recorded then
  -- Redis refuses only a script's first write for lack of memory, so this one answers for all.
  local last = redis.pcall('SET', record, sequence, 'PX', record_ttl, 'GET')
  if type(last) == 'table' then
    if not (frees and string.find(last.err, 'OOM ', 1, true)) then
      return server_error(last.err) or last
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

local out, size, call = {}, 0, 0
while ARGV[at.arg] do
  local ok, reply, reason = perform()
  local mark = '+'
  if not ok then
    mark, reply = '!', type(reply) == 'table' and reply.err or tostring(reply)
    if not recorded and server_error(reply) then
      return server_error(reply)
    end
  elseif reply == false then
    mark, reply = '?', reason
  end
  if reply and reply ~= '' then
    out[size + 1], out[size + 2] = string.format('%d%s%d:', call, mark, #reply), reply
    size = size + 2
  end
  call = call + 1
end

if size == 0 then
  return ''
end
local reply = table.concat(out)
if recorded then
  redis.call('SET', record, sequence .. reply, 'PX', record_ttl)
end
return reply
