-- Returns ticket, token and terms of a single hold, or nothing if the lock is free. It has no state.
local function owner_of(lock)
  local found = redis.call('HSCAN', lock, '0')[2]
  local ticket = string.match(found[1] or '', '^owner:(.*)$')
  if ticket then
    return ticket, string.match(found[2], '^(%d+) (.*)$')
  end
end
