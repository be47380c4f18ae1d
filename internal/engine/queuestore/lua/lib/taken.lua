local draft = import('draft')
local status = import('status')

-- Says why an id is taken: its message is "pending", "leased", or has "ended" under dedupe. Returns false if it is free.
local function id_taken(q, id)
  local found = status(q, draft(q.messages, 'hash'), id)
  if found or not q.wide or draft(q.records, 'hash')['d' .. id] == false then
    return found
  end
  local get_record = import('records')
  return get_record(q, 'd' .. id) ~= nil and 'ended'
end

return id_taken
