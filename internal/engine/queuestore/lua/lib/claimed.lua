-- `claimed` is the messages that one claim is going to lease: `ids`, their `records`, the `bytes` that it may
-- still take, and `states`, which is false unless some have been delivered before.

local function add(claimed, id, record, state)
  local n = #claimed.ids + 1
  claimed.ids[n], claimed.records[n], claimed.bytes = id, record, claimed.bytes - (record and #record or 0)
  if state then
    claimed.states = claimed.states or {}
    claimed.states[n] = state
  end
end

return add
