-- Seals a batch, or makes an empty one that is sealed.
-- KEYS: all of a queue's    ARGV: the batch, its keep
local open_queue, check_batch_keys = import('keys')
local read_batch = import('batch_state')
local save_batch, plan_of = import('batches')
local open_batch, sweep_batches = import('batch_upkeep')
local sweep_abandoned = import('abandoned')

return function(keys, name, keep)
  local q = open_queue(keys, 'wide')
  local found, plan = read_batch(q, name), plan_of(q, name)
  if plan.sealed or found and found.sealed then
    return
  end
  check_batch_keys(q)
  plan.sealed = true
  return nil, function()
    local b = read_batch(q, name) or open_batch(q, name, keep)
    b.sealed = true
    save_batch(q, b)
    sweep_batches(q, 1000)
    sweep_abandoned(q, tonumber(keep)) -- claims do that only on a queue that runs dry
  end
end
