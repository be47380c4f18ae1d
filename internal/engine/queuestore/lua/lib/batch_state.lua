local now = import('clock')

-- `q.batches` maps the escaped name of a batch to "SERIAL KEEP TOTAL DONE DEAD ABORTED SEALED DEADLINE".
-- The serial number tells it from earlier batches of that name. SEALED is 0 or 1, and DEADLINE is 0 until
-- the batch has ended. " aborted" follows if the batch was aborted, and " idle TIME" while it is open with no
-- member in the queue. `q.batch_index` has "SERIAL NAME", scored by the deadline or else by minus the
-- serial. `q.batch_members` has "SERIAL:ID" for each id that the batch has had.

-- Returns a batch, or nil if there is none or it has expired.
local function read_batch(q, name)
  local stored = redis.call('HGET', q.batches, name) or ''
  local serial, keep, total, done, dead, aborted, sealed, deadline, rest =
    string.match(stored, '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) ([01]) (%d+)(.*)')
  if serial and (deadline == '0' or tonumber(deadline) > now()) then
    return {
      name = name, serial = serial, keep = tonumber(keep), sealed = sealed == '1', deadline = tonumber(deadline),
      total = tonumber(total), done = tonumber(done), dead = tonumber(dead), aborted = tonumber(aborted),
      was_aborted = rest == ' aborted', idle_since = tonumber(string.sub(rest, 7)),
    }
  end
end

-- Returns "TOTAL DONE DEAD ABORTED STAGE NAME", where the stage is "open", "sealed" or "ended". " aborted" may follow.
local function batch_status(b)
  local stage = b.deadline > 0 and 'ended' or b.sealed and 'sealed' or 'open'
  return string.format('%d %d %d %d %s ', b.total, b.done, b.dead, b.aborted, stage) .. b.name .. (b.was_aborted and ' aborted' or '')
end

-- Returns the bounds of a batch's members, for ZRANGEBYLEX.
local function members_of(serial)
  return '[' .. serial .. ':', '(' .. serial .. ';'
end

return read_batch, batch_status, members_of
