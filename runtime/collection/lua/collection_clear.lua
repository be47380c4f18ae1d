-- Deletes an object that has one key. Later steps of an Atomic find only `cleared` in its draft.
-- KEYS: the object    ARGV: its Redis type
return function(keys, kind)
  local object = draft(keys[1], kind)
  for note in pairs(object) do
    object[note] = nil
  end
  object.cleared = true
  return nil, function()
    redis.call('UNLINK', keys[1])
  end
end
