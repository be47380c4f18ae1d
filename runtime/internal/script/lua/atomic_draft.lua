-- A table, because after an error the embedded server's Lua detaches locals from their closures.
local current = {}

local ops = {} -- of this script, by index

-- Returns the table in which the steps of one Atomic note what they are going to write to a key,
-- so that later steps can check against it. It also makes sure that the key is missing or has the
-- given type.
local function draft(key, kind)
  local drafts = current.drafts
  if not drafts[key] then
    local found = redis.call('TYPE', key).ok
    if found ~= 'none' and found ~= kind then
      error('WRONGTYPE ' .. key .. ' holds a ' .. found .. ', not a ' .. kind, 0)
    end
    drafts[key] = {}
  end
  return drafts[key]
end
