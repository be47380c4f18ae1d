local now = import('clock')
local int = import('int')
local spend = import('budget')
local is_full = import('memory')
local get_record = import('records')

-- The end of a job is kept as the record "j" and its id: "OUTCOME TIME STATE_SIZE DETAIL_SIZE ", then its
-- last state without labels, the detail and the message's record. The outcome is "completed" with the
-- result as its detail, "dead" with the reason, "done", "aborted", or "dropped" for a result that did not fit.
--
-- Draining a full server has to free memory. So a job that was due while its server was full is kept without its
-- message's record. The record "f" holds the last time at which that was.

-- Adds the records of jobs that are ending to a list for put_records. Each job has an id, a state,
-- a keep and perhaps a detail, which is false for a result that was dropped.
local function add_kept(q, records, outcome, jobs)
  if not jobs[1] then
    return
  end
  local ids, time = {}, now()
  for i, job in ipairs(jobs) do
    ids[i] = job.id
  end
  local messages, bytes = redis.call('HMGET', q.messages, unpack(ids)), 0
  local full_at = is_full() and time or tonumber(get_record(q, 'f') or '')
  local labelled, size, head
  if is_full() then
    records[#records + 1] = { 'f', int(time), time + jobs[1].keep }
  end
  for i, job in ipairs(jobs) do
    local detail, message = job.detail or '', messages[i] or ''
    if job.state ~= labelled or (job.detail and #detail) ~= size then -- formatting is slow, and most neighbours are alike
      labelled, size = job.state, job.detail and #detail
      local state = string.match(job.state, '^[^#]*')
      state = full_at and string.gsub(state, ' %w+!?', '') or state
      local word = size == false and 'dropped' or outcome == 'done' and size and 'completed' or outcome
      head = string.format('%s %d %d %d ', word, time, #state, #detail) .. state
    end
    if full_at and (is_full() or (tonumber(string.sub(message, 13, 24), 16) or 0) <= full_at) then
      message = ''
    end
    local value = head .. detail .. message
    records[#records + 1], bytes = { 'j' .. job.id, value, time + job.keep }, bytes + #value
  end
  spend(4 * #jobs, 2 * bytes)
end

-- Returns the outcome, time, state, detail and record of a job that has ended, or nothing.
local function read_kept(q, id)
  local kept = get_record(q, 'j' .. id)
  if kept then
    local outcome, time, state_size, detail_size, state_at = string.match(kept, '^(%a+) (%d+) (%d+) (%d+) ()')
    local detail_at = state_at + state_size
    local record_at = detail_at + detail_size
    spend(0, #kept)
    return outcome, time, string.sub(kept, state_at, detail_at - 1), string.sub(kept, detail_at, record_at - 1), string.sub(kept, record_at)
  end
end

return add_kept, read_kept
