-- Deletes an entry of a map or a bucket. A load of it is overtaken even if it was absent.
-- ARGV: field, then one of: nothing; "get"; "existing"
-- Replies: "0" if it was absent; for "get", "1" and the value    Refuses "existing" with: "absent"
return function(keys, field, how)
  local store = open(keys)
  local stored, reply = read(store, field), nil
  if not stored and how == 'existing' then
    return false, 'absent'
  elseif not stored then
    reply = '0'
  elseif how == 'get' then
    reply = '1' .. stored
  end
  return reply, stage(store, field, false, '0')
end
