-- A topic's registry is its groups, each followed by a comma. While the topic has a history, "@" comes next,
-- and then "!" and the name of each group that is behind.

-- Returns where a group and the commas around it stand in "," followed by a topic's registry, or nil.
local function find_group(registry, group)
  return string.find(',' .. (registry or ''), ',' .. group .. ',', 1, true)
end

-- Returns the reason to refuse a caller that expects this registry, or "=" and one group, or nil if it is right.
local function check_groups(registry_key, expected)
  local actual = redis.call('GET', registry_key) or ''
  if string.sub(expected, 1, 1) ~= '=' then
    return actual ~= expected and 'groups ' .. actual or nil
  end
  -- Until there is a group, the default one stands for the first to come.
  if not find_group(actual, string.sub(expected, 2)) and (expected ~= '=' or string.find(actual, ',', 1, true)) then
    return 'no group'
  end
end

-- Says that a group is "behind", is "level" with its topic's history, or that the topic is "plain" and has none.
local function progress_of(registry, group)
  if not string.find(registry, '@', 1, true) then
    return 'plain'
  end
  return string.find(registry .. '!', '!' .. group .. '!', 1, true) and 'behind' or 'level'
end

return find_group, check_groups, progress_of
