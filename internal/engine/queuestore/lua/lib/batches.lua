local now, stamp = import('clock')
local int = import('int')
local draft = import('draft')
local spend = import('budget')
local read_batch, batch_status = import('batch_state')

-- Returns what the steps of a commit are going to do to a batch: the `ids` that they add, how many `writes` of
-- members are still to come, and whether it is `sealed`.
local function plan_of(q, name)
  local plans = draft(q.batches, 'hash')
  plans[name] = plans[name] or { ids = {}, writes = 0, sealed = false }
  return plans[name]
end

-- Stores a batch that has not ended. If it is sealed and has no member left, it ends here: its status goes
-- to the queue of ended batches, and once no batch is open, the batches' keys expire with the last of them.
local function save_batch(q, b)
  local idle = b.done + b.dead + b.aborted >= b.total
  local ends = b.sealed and idle and plan_of(q, b.name).writes == 0
  b.deadline = ends and now() + b.keep or 0
  local counts = string.format(' %d %d %d %d %d %d %d', b.keep, b.total, b.done, b.dead, b.aborted, b.sealed and 1 or 0, b.deadline)
  local note = b.was_aborted and ' aborted' or idle and not b.sealed and ' idle ' .. int(now()) or ''
  redis.call('HSET', q.batches, b.name, b.serial .. counts .. note)
  if ends then
    local store = import('store')
    local announce = import('announce')
    local ended = { settings = q.settings, messages = q.ended, pending = q.ended_pending, state = q.ended_state }
    store({ ended }, now(), { b.name .. '@' .. stamp(), string.char(1, 0) .. batch_status(b) }) -- an envelope without headers
    announce(q, 'b', { b.name })
    redis.call('ZADD', q.batch_index, int(b.deadline), b.serial .. ' ' .. b.name)
    if redis.call('ZCOUNT', q.batch_index, '-inf', '(0') == 0 then
      -- Redis would free many members in one long step, so consumers get a minute to do it in short ones.
      local grace = redis.call('ZCARD', q.batch_members) > 1000 and 60000 or 0
      local last = int(tonumber(redis.call('ZRANGE', q.batch_index, '-1', '-1', 'WITHSCORES')[2]) + grace)
      for _, key in ipairs({ q.batches, q.batch_index, q.batch_members }) do
        redis.call('PEXPIREAT', key, last)
      end
    end
    spend(16)
  end
end

-- Counts members of a batch that have ended with an outcome of lib/finish.lua.
local function count_ended(q, name, outcome, count)
  local b = read_batch(q, name)
  if b and b.deadline == 0 then
    local field = outcome == 'cancelled' and 'aborted' or outcome
    b[field] = b[field] + count
    save_batch(q, b)
  end
  spend(4)
end

return save_batch, count_ended, plan_of
