local now = import('clock')
local spend = import('budget')
local store = import('store')

-- The end of a job that a workflow has called waits in the queue of replies, under the job's id, until a worker
-- has passed it on to the run. Its payload is an outcome of lib/kept.lua or "cancelled", a space and the detail.
-- The labels keep the id taken for 10 minutes after that, and the envelope has no headers.
local head = '#0,,,,600000,;' .. string.char(1, 0)

-- Adds the replies of the jobs at some indexes of ids. The other arguments are those of lib/finish.lua.
local function reply(q, outcome, ids, details, indexes)
  local items = {}
  for n, i in ipairs(indexes) do
    local detail = details and details[i]
    items[2 * n - 1], items[2 * n] = ids[i], head .. (detail and outcome == 'done' and 'completed' or outcome) .. ' ' .. (detail or '')
    spend(4, #items[2 * n])
  end
  store({ { settings = q.settings, messages = q.replies, pending = q.replies_pending, state = q.replies_state } }, now(), items)
end

return reply
