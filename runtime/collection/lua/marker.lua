-- A load marker is the time at which its lease ends, a space, and the ticket of the loader.
local function parse_marker(marker)
  local ends, ticket = string.match(marker or '', '^(%d+) (.*)$')
  return ends and tonumber(ends) or 0, ticket
end

local function mark(loads, field, ticket, term)
  redis.call('HSET', loads, field, int(now() + term) .. ' ' .. ticket)
  if redis.call('PTTL', loads) < term then
    redis.call('PEXPIRE', loads, int(term))
  end
end
