-- Adds a dead letter to a stream, and returns its entry.
local function add_letter(dead, id, attempts, reason, envelope, labels)
  local fields = { 'id', id, 'attempts', attempts, 'reason', reason, 'envelope', envelope }
  if labels ~= '' then
    fields[9], fields[10] = 'labels', labels
  end
  return redis.call('XADD', dead, '*', unpack(fields))
end

return add_letter
