local drafts -- by key, during a commit

-- Starts a commit, whose steps have noted nothing yet.
local function reset_drafts()
  drafts = {}
end

-- Returns the table in which the steps of one commit note what they are going to write to a key,
-- so that later steps can check against it. It also makes sure that the key is missing or has the
-- given type. Outside a commit there is no later step, and the table is empty.
local function draft(key, kind)
  if not drafts then
    return {}
  end
  if not drafts[key] then
    local found = redis.call('TYPE', key).ok
    if found ~= 'none' and found ~= kind then
      error('WRONGTYPE ' .. key .. ' holds a ' .. found .. ', not a ' .. kind, 0)
    end
    drafts[key] = {}
  end
  return drafts[key]
end

local function in_commit()
  return drafts ~= nil
end

return draft, reset_drafts, in_commit
