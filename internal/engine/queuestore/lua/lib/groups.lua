-- Returns where a group and the commas around it stand in "," followed by a topic's registry, or nil.
local function find_group(registry, group)
  return string.find(',' .. (registry or ''), ',' .. group .. ',', 1, true)
end

-- Returns the reason to refuse a caller that expects these groups, or "=" and one group, or nil if it is right.
local function check_groups(registry_key, expected)
  local actual = redis.call('GET', registry_key) or ''
  if string.sub(expected, 1, 1) ~= '=' then
    return actual ~= expected and 'groups ' .. actual or nil
  end
  -- Until there is a group, the default one stands for the first to come.
  if not find_group(actual, string.sub(expected, 2)) and not (expected == '=' and actual == '') then
    return 'no group'
  end
end

return find_group, check_groups
