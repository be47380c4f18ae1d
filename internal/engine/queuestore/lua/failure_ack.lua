-- Acknowledges a failure that stands in for a dead letter, and writes that letter. See lib/failures.lua.
-- KEYS: those of the queue of failures, up to leased or all; then dead and lines of the queue that it tells of
-- ARGV: settings, ticket, id, the length of its envelope's head
-- Refuses: as queue_ack.lua does
local spend = import('budget')
local acknowledge = import('acknowledge')
local first_offer, line_of, newest_letter = import('debounced')
local add_letter = import('letter')

return function(keys, settings, ticket, id, head_length)
  local dead, lines = keys[#keys - 1], keys[#keys]
  redis.call('XLEN', dead)
  redis.call('ZCARD', lines)
  local record = redis.call('HGET', keys[1], id) or ''
  local reply, write = acknowledge(keys, settings, ticket, { id })
  local tail = string.match(id, '@%d+%+*([^@]*;)$')
  local attempts, id_size, reason_size, at = string.match(record, '^(%d+) (%d+) (%d+) ()', 25 + tonumber(head_length))
  if reply == false or not (tail and at) then
    return reply, write
  end
  return reply, function()
    write()
    local labels, reason_at = tail == ';' and '' or tail, at + tonumber(id_size)
    local envelope_at = reason_at + tonumber(reason_size)
    local dead_id, reason = string.sub(record, at, reason_at - 1), string.sub(record, reason_at, envelope_at - 1)
    local entry = add_letter(dead, dead_id, attempts, reason, string.sub(record, envelope_at), labels)
    local line = first_offer(labels) and line_of(labels)
    if line and redis.call('ZREM', lines, newest_letter(line, id)) == 1 then
      redis.call('ZADD', lines, '0', newest_letter(line, entry))
    end
    spend(8, #record)
  end
end
