-- Registers a group. The first one takes over what was published before there was any.
-- KEYS: groups, the five keys of the topic's own queue, the five of the group's
-- ARGV: the group, the most groups there may be
-- Replies: the groups, each followed by a comma
-- Refuses: "full"
return function(keys, group, most)
  local groups = redis.call('GET', keys[1]) or ''
  if string.find(',' .. groups, ',' .. group .. ',', 1, true) then
    return groups
  end
  if select(2, string.gsub(groups, ',', ',')) >= tonumber(most) then
    return false, 'full'
  end
  redis.call('SET', keys[1], groups .. group .. ',')
  if groups == '' and redis.call('EXISTS', unpack(keys, 7, 11)) == 0 then
    for k = 2, 6 do
      if redis.call('EXISTS', keys[k]) == 1 then
        redis.call('RENAME', keys[k], keys[k + 5])
      end
    end
  end
  return groups .. group .. ','
end
