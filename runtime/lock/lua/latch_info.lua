-- Says how a countdown stands.
-- KEYS: latch, opened    ARGV: ttl (0 for none), [its generation; absent for the present one]
-- Replies: "COUNT GENERATION [MILLISECONDS LEFT]", or nothing if it is open
-- Refuses: "expired"
local int = import('int')
local read_countdown = import('countdown')

return function(keys, ttl, wanted)
  local latch, opened = unpack(keys)
  local count, generation, time_left = read_countdown(latch, opened, ttl)
  if wanted and wanted ~= generation then
    if not redis.call('ZSCORE', opened, wanted) then
      return false, 'expired'
    end
  elseif time_left <= 0 then
    return false, 'expired'
  elseif count then
    return count .. ' ' .. generation .. (time_left < math.huge and ' ' .. int(time_left) or '')
  end
end
