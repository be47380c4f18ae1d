local now = import('clock')
local retention = import('retention')

-- Writes what outlasts messages that end: their taken ids, their kept ends, their batches' counts and their replies.
-- The arguments are those of lib/finish.lua.
local function record_ends(q, outcome, ids, states, details)
  local records, kept, members, called = {}, {}, nil, nil
  local labels, keep, dedupe, batch
  for i, id in ipairs(ids) do
    if states[i] ~= labels then -- the messages of a claim mostly have the same state
      labels = states[i]
      keep, dedupe, batch = retention(q, labels)
    end
    if dedupe > 0 then
      records[#records + 1] = { 'd' .. id, '', now() + dedupe }
    end
    if keep > 0 then
      kept[#kept + 1] = { id = id, state = labels, detail = details and details[i], keep = keep }
    end
    if batch == '>' then
      called = called or {}
      called[#called + 1] = i
    elseif batch ~= '' then
      members = members or {}
      members[batch] = (members[batch] or 0) + 1
    end
  end

  if outcome == 'cancelled' then -- which frees the id, also of what an earlier message left
    local drop_records = import('records')
    for _, id in ipairs(ids) do
      drop_records(q, { 'd' .. id, 'j' .. id })
    end
  elseif kept[1] or records[1] then
    local put_records = import('records')
    local add_kept = import('kept')
    add_kept(q, records, outcome, kept)
    put_records(q, records)
  end
  if kept[1] then
    local announce = import('announce')
    announce(q, 'j', ids)
  end
  if called then
    local reply = import('reply')
    reply(q, outcome, ids, details, called)
  end
  if members then
    local count_ended = import('batches')
    for name, count in pairs(members) do
      count_ended(q, name, outcome, count)
    end
  end
end

return record_ends
