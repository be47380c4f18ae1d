-- Writes an entry of a map or a bucket.
-- ARGV: field, ttl, value, then one of: nothing; "absent"; "equal", bytes; "loaded", ticket
-- Refuses with: "exists", "absent", "changed " and the stored bytes, or "overtaken"
return function(keys, field, ttl, value, condition, expected)
  local store = open(keys)
  if condition == 'absent' then
    if read(store, field) then
      return false, 'exists'
    end
  elseif condition == 'equal' then
    local stored = read(store, field)
    if stored ~= expected then
      return false, stored and 'changed ' .. stored or 'absent'
    end
    ttl = nil
  elseif condition == 'loaded' then
    --include marker
    local _, ticket = parse_marker(redis.call('HGET', keys[2], field))
    if ticket ~= expected then
      return false, 'overtaken'
    end
  end
  return nil, stage(store, field, value, ttl)
end
