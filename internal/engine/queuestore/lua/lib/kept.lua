local now = import('clock')
local int = import('int')
local spend = import('budget')
local get_record = import('records')

-- The end of a job is kept as the record "j" and its id: "OUTCOME TIME STATE_SIZE DETAIL_SIZE ", then its
-- last state without labels, the detail and the message's record. The outcome is "completed" with the
-- result as its detail, "dead" with the reason, "done" or "aborted".

-- Adds the records of jobs that are ending to a list for put_records. Each job has an id, a state,
-- a keep and perhaps a detail.
local function add_kept(q, records, outcome, jobs)
  if not jobs[1] then
    return
  end
  local ids, time = {}, now()
  for i, job in ipairs(jobs) do
    ids[i] = job.id
  end
  local messages, bytes = redis.call('HMGET', q.messages, unpack(ids)), 0
  local start = (outcome == 'done' and jobs[1].detail and 'completed' or outcome) .. ' ' .. int(time) .. ' '
  local labelled, state, size, head
  for i, job in ipairs(jobs) do
    local detail = job.detail or ''
    if job.state ~= labelled or #detail ~= size then -- formatting is slow, and most neighbours are alike
      labelled, state, size = job.state, string.match(job.state, '^[^#]*'), #detail
      head = start .. string.format('%d %d ', #state, size) .. state
    end
    local value = head .. detail .. (messages[i] or '')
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
