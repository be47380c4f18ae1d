-- Says how a ticket holds a lock: "alone", "indexed" (see lock_entry.lua), or not at all.
local function holds(keys, ticket)
  local found = redis.call('HMGET', keys[1], 'owner:' .. ticket, ticket)
  if found[1] then
    return 'alone'
  end
  if found[2] and tonumber(redis.call('ZSCORE', keys[2], ticket) or 0) > now() then
    return 'indexed'
  end
end
