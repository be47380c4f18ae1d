-- Registers a group. The first one takes over what was published before there was any.
-- KEYS: groups, all keys of the topic's own queue, all of the group's
-- ARGV: the group, the most groups there may be
-- Replies: the groups, each followed by a comma
-- Refuses: "full"
local open_queue = import('keys')
local find_group = import('groups')

return function(keys, group, most)
  local registry, width = unpack(keys), (#keys - 1) / 2
  local groups = redis.call('GET', registry) or ''
  if find_group(groups, group) then
    return groups
  end
  if select(2, string.gsub(groups, ',', ',')) >= tonumber(most) then
    return false, 'full'
  end
  redis.call('SET', registry, groups .. group .. ',')
  local its = open_queue(keys, 'wide', nil, width + 2)
  if groups == '' and group ~= '' and redis.call('EXISTS', its.messages, its.dead) == 0 then
    for own = 2, width + 1 do
      if redis.call('EXISTS', keys[own]) == 1 then
        redis.call('RENAME', keys[own], keys[own + width])
      end
    end
  end
  return groups .. group .. ','
end
