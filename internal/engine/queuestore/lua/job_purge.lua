-- Removes the next of the kept ends of jobs. Taken ids and the usage of rates stay.
-- KEYS: all of a queue's    ARGV: "" or the cursor of the last reply
-- Replies: how many it removed that had not expired, and the cursor to go on from or ""
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue = import('keys')
local rank_after = import('rank')
local drop_records = import('records')

local most = 1000

return function(keys, cursor)
  local q, fields, count = open_queue(keys, 'wide'), {}, 0
  redis.call('HLEN', q.records)
  local first = cursor == '' and 0 or rank_after(q.expiry, string.match(cursor, '^(%S+) (.*)'))
  local page = redis.call('ZRANGE', q.expiry, int(first), int(first + most - 1), 'WITHSCORES')
  for i = 1, #page, 2 do
    if string.sub(page[i], 1, 1) == 'j' then
      fields[#fields + 1], count = page[i], count + (tonumber(page[i + 1]) > now() and 1 or 0)
    end
  end
  if fields[1] then
    drop_records(q, fields)
  end
  spend(#page)
  return pack({ int(count), #page == 2 * most and int(tonumber(page[#page])) .. ' ' .. page[#page - 1] or '' })
end
