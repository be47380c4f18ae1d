-- Gives this server's vote to a ticket.
-- KEYS: lock    ARGV: ticket, lease, "PID HOST", how long a rival's lease may be
-- Replies: "restarted" if the server may have forgotten a vote that a rival still counts on
-- Refuses: "TICKET MILLISECONDS", of the one that has the vote and for how long
local now = import('clock')
local int = import('int')
local voted_for = import('vote')

local uptime, told -- in milliseconds, at least; and whether INFO was asked. A server that does not tell is trusted

local function restarted_within(span)
  if not uptime then
    local saved = redis.pcall('LASTSAVE') -- never before the start, and far cheaper than INFO
    uptime = type(saved) == 'number' and now() - 1000 * (saved + 1) or 0
  end
  if uptime < span and not told then
    local info = redis.pcall('INFO', 'server')
    local seconds = type(info) == 'string' and string.match(info, 'uptime_in_seconds:(%d+)')
    uptime, told = seconds and 1000 * (seconds - 1) or math.huge, true
  end
  return uptime < span
end

return function(keys, ticket, lease, who, rival_lease)
  local lock = keys[1]
  if not redis.call('SET', lock, string.format('%s %d %s', ticket, now(), who), 'NX', 'PX', lease) then
    local owner = voted_for(lock)
    if owner ~= ticket then
      local left = redis.call('PTTL', lock)
      return false, owner .. ' ' .. int(left < 0 and lease or left + 1)
    end
    redis.call('PEXPIRE', lock, lease)
  end
  return restarted_within(tonumber(rival_lease)) and 'restarted' or nil
end
