-- Puts newcomers into the queue of a lock that read_state has returned.
local now = import('clock')
local int = import('int')
local place_entry = import('state')

-- Reports whether live holders leave no room for a ticket. That is all a newcomer needs to know.
local function is_taken(lock, terms)
  return lock.used > tonumber(string.match(terms, '^%d+ (%d+)')) and lock.first_expiry > now() and lock.first_expiry < math.huge
end

-- Adds tickets to the waiters. Returns their fields and entries, which the caller must write to the hash.
local function enqueue(lock, terms, window, ...)
  local entry, scored, entries = place_entry(lock, terms, window), { 0, 0 }, { 0, 0 }
  for i = 1, select('#', ...) do
    local ticket = select(i, ...)
    lock.arrivals = int(lock.arrivals + 1)
    scored[2 * i - 1], scored[2 * i], entries[2 * i - 1], entries[2 * i] = lock.arrivals, ticket, ticket, entry
  end
  redis.call('ZADD', lock.waiters, unpack(scored))
  return unpack(entries)
end

return is_taken, enqueue
