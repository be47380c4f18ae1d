local now, stamp = import('clock')
local spend = import('budget')
local is_full = import('memory')
local store = import('store')

-- Gives a queue the function `tell_death`, which adds to its queue of failures. The keys of that queue, up to
-- state, follow the first `width`. It fails if one has the wrong type.
--
-- A full server has no room for two copies of a value. There the failure stands in for the dead letter, until
-- failure_ack.lua writes that. Its id then ends with the message's labels, or with ";", and `tell_death` returns it.
local function open_failures(q, keys, width)
  local messages, pending, state = unpack(keys, width + 1, width + 3)
  redis.call('HLEN', messages)
  redis.call('ZCARD', pending)
  redis.call('HLEN', state)
  q.tell_death = function(id, its_state, attempts, reason, envelope, labels)
    if q.settings.failures == 'noted' and not string.find(its_state, '^[^#]*;ft') then
      return nil
    end
    local own_id, tail = id .. '@' .. stamp(), not is_full() and '' or labels == '' and ';' or labels
    while redis.call('HEXISTS', messages, own_id .. tail) == 1 do
      own_id = own_id .. '+'
    end
    local head = string.char(1, 0) .. string.format('%s %d %d ', attempts, #id, #reason) -- an envelope without headers
    local failures = { settings = q.settings, messages = messages, pending = pending, state = state }
    store({ failures }, now(), { own_id .. tail, head .. id .. reason .. envelope })
    spend(8, #envelope)
    return is_full() and own_id .. tail
  end
end

return open_failures
