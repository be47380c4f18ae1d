-- Finds the commands that the user may not run, without running any.
-- KEYS: any key under the prefix    ARGV: names of commands    Replies: the forbidden ones, or nil before Redis 7
redis.call('TIME')
if not pcall(function() return assert(redis.acl_check_cmd) end) then
  return nil
end
local key, forbidden = KEYS[1], {}
for i = 1, #ARGV do
  -- Redis looks for keys where the command has them, so it gets arguments enough for any.
  local known, allowed = pcall(redis.acl_check_cmd, ARGV[i], key, key, key, key, key, key, key, key)
  if known and not allowed then
    forbidden[#forbidden + 1] = ARGV[i]
  end
end
return forbidden
