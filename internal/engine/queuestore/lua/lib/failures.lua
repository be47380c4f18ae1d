local now, stamp = import('clock')
local spend = import('budget')
local store = import('store')

-- Gives a queue the function `tell_death`, which adds to its queue of failures. The keys of that queue, up to
-- state, follow the first `width`. It fails if one has the wrong type.
local function open_failures(q, keys, width)
  local messages, pending, state = unpack(keys, width + 1, width + 3)
  redis.call('HLEN', messages)
  redis.call('ZCARD', pending)
  redis.call('HLEN', state)
  q.tell_death = function(id, attempts, reason, envelope)
    local own_id = id .. '@' .. stamp()
    while redis.call('HEXISTS', messages, own_id) == 1 do
      own_id = own_id .. '+'
    end
    local head = string.char(1, 0) .. string.format('%s %d %d ', attempts, #id, #reason) -- an envelope without headers
    local failures = { settings = q.settings, messages = messages, pending = pending, state = state }
    store({ failures }, now(), { own_id, head .. id .. reason .. envelope })
    spend(8, #envelope)
  end
end

return open_failures
