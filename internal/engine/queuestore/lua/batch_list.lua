-- Reads a page of batches: the open ones, newest first, then the ended ones in order of expiry.
-- KEYS: all of a queue's    ARGV: how many to skip, how many to read
-- Replies: their statuses, as lib/batch_state.lua spells them; a missing one for each that has gone
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue = import('keys')
local read_batch, batch_status = import('batch_state')

return function(keys, skip, count)
  local q = open_queue(keys, 'wide')
  local open, expired = redis.call('ZCOUNT', q.batch_index, '-inf', '(0'), redis.call('ZCOUNT', q.batch_index, '0', int(now()))
  local page = {}
  for rank = tonumber(skip), skip + count - 1 do
    local at = int(rank < open and rank or rank + expired)
    local entry = redis.call('ZRANGE', q.batch_index, at, at)[1]
    if not entry then
      break
    end
    local b = read_batch(q, string.match(entry, ' (.*)'))
    page[#page + 1] = b and batch_status(b) or false
  end
  spend(4 * #page)
  return pack(page)
end
