local pack = import('pack')
local publish = import('publish')

-- Wakes those who wait for the end of some jobs (kind "j") or batches ("b").
local function announce(q, kind, names)
  publish(q.messages .. '/ends', kind .. pack(names), q.settings.reach)
end

return announce
