-- Reads the version of a local cache, and keeps it in existence.
-- KEYS: the version    Replies: the version, if there is one
local watch_version = import('watch_version')

return function(keys)
  return watch_version(keys[1]) or nil
end
