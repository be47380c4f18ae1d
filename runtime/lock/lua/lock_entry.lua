-- A lock with a single hold and no waiter is a hash whose one field, "owner:TICKET", is "TOKEN TERMS".
-- Its lease is the key's TTL. Otherwise the hash has an entry for each ticket, two sorted sets index
-- them, and the field "state" is "TOKEN USED ARRIVALS ENDS": the last token, the weight of all
-- holders, the number of waiters so far, and when the three keys expire.
--
-- An entry is "TOKEN TIME TERMS". A holder's time is when it entered. A waiter has token 0, and its
-- time is when its place expires. Terms are "WEIGHT LIMIT PID HOST": a ticket may enter while the
-- weight of all holders is at most its limit. That one rule makes mutex, read-write lock and semaphore.

-- Returns token, time, terms, weight and limit.
local function parse(entry)
  local token, time, terms, weight, limit = string.match(entry, '^(%d+) (%d+) ((%d+) (%d+) .*)$')
  return tonumber(token), tonumber(time), terms, tonumber(weight), tonumber(limit)
end
