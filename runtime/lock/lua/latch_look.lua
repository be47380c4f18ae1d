-- Says how a countdown stands.
-- KEYS: latch, opened    ARGV: [its generation; absent for the present one]
-- Replies: "COUNT GENERATION [MILLISECONDS LEFT]", or nothing if it is open
-- Refuses: "expired"
--include latch_state

return function(keys, wanted)
  local count, generation, left = countdown(keys[1])
  if wanted and wanted ~= generation then
    if not redis.call('ZSCORE', keys[2], wanted) then
      return false, 'expired'
    end
  elseif left <= 0 then
    return false, 'expired'
  elseif count then
    return count .. ' ' .. generation .. (left < math.huge and ' ' .. int(left) or '')
  end
end
