-- Tells a ticket's client its token, or 0 for an eviction. This is a hint, so it may fail.
local function tell(lock, ticket, token)
  local inbox = string.match(lock, '^([^{]*:)%a+:{') .. 'inbox:' .. string.sub(ticket, 1, 16)
  redis.pcall('PUBLISH', inbox, ticket .. ' ' .. token)
end
