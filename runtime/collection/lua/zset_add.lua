-- Adds to the score of a member. Text becomes a number by arithmetic, as in lib/sum_float.lua.
-- KEYS: sorted set    ARGV: ttl, "int" or "float", delta, member, and if there are bounds, min and max or ''
-- Replies: the sum    Refuses: as lib/sum.lua does
local staged_score, stage_score = import('zset')

return function(keys, ttl, class, delta, member, min, max)
  local key, whole = keys[1], class == 'int'
  local stored, scores = staged_score(key, member)
  local sum = (stored or 0) * 1.0 + delta -- integers of Lua 5.4 would wrap around
  local limit = whole and 9007199254740991 or 1.7976931348623157e308
  local reason
  if min and min ~= '' and sum < min * 1.0 then
    reason = 'below '
  elseif max and max ~= '' and sum > max * 1.0 then
    reason = 'above '
  elseif sum > limit or sum < -limit then
    reason = 'overflow '
  elseif whole and sum % 1 ~= 0 then
    reason = 'garbled '
  else
    local text = string.format(whole and '%d' or '%.17g', sum)
    return text, stage_score(key, ttl, scores, member, text)
  end
  return false, reason .. (stored or '0')
end
