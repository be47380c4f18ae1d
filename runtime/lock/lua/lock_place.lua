-- Returns the entry that gives a waiter its place, or extends it.
local function place(terms, window)
  ends, queued = math.max(ends, millis + window), true
  return '0 ' .. int(millis + window) .. ' ' .. terms
end

-- The reply to a waiter: minus the milliseconds after which a holder may have expired.
local function patience(settled)
  return '-' .. int(settled and math.min(math.max(soonest - millis, 0), 60000) or 0)
end
