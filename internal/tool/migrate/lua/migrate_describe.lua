-- Says what some keys hold.
-- KEYS: any, in one slot
-- Replies: now, then for each key its type, its size in items or bytes, and when it expires or 0
local now = import('clock')
local int = import('int')
local pack = import('pack')

local size_of = { string = 'STRLEN', hash = 'HLEN', list = 'LLEN', set = 'SCARD', zset = 'ZCARD', stream = 'XLEN' }

return function(keys)
  local out = { int(now()) }
  for _, key in ipairs(keys) do
    local kind, left, n = redis.call('TYPE', key).ok, redis.call('PTTL', key), #out
    out[n + 1], out[n + 2] = kind, int(size_of[kind] and redis.call(size_of[kind], key) or 0)
    out[n + 3] = int(left >= 0 and now() + left or 0)
  end
  return pack(out)
end
