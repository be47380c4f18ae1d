local pack = import('pack')

-- Wakes those who wait for the end of some jobs (kind "j") or batches ("b").
local function announce(q, kind, names)
  redis.pcall('PUBLISH', q.messages .. '/ends', kind .. pack(names))
end

return announce
