-- Says whether a ticket has this server's vote.
local function holds(lock, ticket)
  return string.match(redis.call('GET', lock) or '', '^%S*') == ticket
end
