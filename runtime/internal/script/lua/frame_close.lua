  -- See frame_open.lua.
  local mark = '+'
  if not ok then
    local failure = type(reply) == 'table' and reply.err or tostring(reply)
    if not recorded then
      --include server_error
    end
    mark, reply = '!', failure
  elseif reply == false then
    mark, reply = '?', reason
  elseif attachment then
    attached = attached or { '' }
    attached[#attached + 1] = call
    attached[#attached + 1] = attachment
  end
  reply = reply or ''
  if reply ~= last_reply or mark ~= last_mark then
    last_mark, last_reply = mark, reply
    local text = (lone and mark or string.format('%d%s%d:', call, mark, #reply)) .. reply
    if said == '' then
      said = text
    else
      more = more or { said }
      more[#more + 1] = text
    end
  end
  call = call + 1
end

if more then
  said = table.concat(more)
end
if recorded and said ~= '' then
  redis.call('SET', record, sequence .. said, 'KEEPTTL')
end
if attached then
  attached[1] = said
  return attached
end
return said
