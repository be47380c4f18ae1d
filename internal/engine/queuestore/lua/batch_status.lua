-- Reads a batch.
-- KEYS: all of a queue's    ARGV: the batch
-- Replies: its status, as lib/batch_state.lua spells it
-- Refuses: "absent"
local open_queue = import('keys')
local read_batch, batch_status = import('batch_state')

return function(keys, name)
  local b = read_batch(open_queue(keys, 'wide'), name)
  if not b then
    return false, 'absent'
  end
  return batch_status(b)
end
