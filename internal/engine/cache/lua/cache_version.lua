-- Reads the version of a local cache.
-- KEYS: the version; any other is named only to see whether the server allows that
-- Replies: the version, if there is one
return function(keys)
  local version_key = keys[1]
  return redis.call('GET', version_key) or nil
end
