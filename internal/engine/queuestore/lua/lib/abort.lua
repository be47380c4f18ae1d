local now = import('clock')
local spend = import('budget')
local withdraw = import('withdraw')
local finish = import('finish')
local announce = import('announce')

-- Aborts a message, and reports whether it had not been already. One that is running is only marked: it
-- ends when its consumer settles it, or its lease expires.
local function abort(q, id, record)
  local state = redis.call('HGET', q.state, id) or ''
  local claim, mark, notes = string.match(state, '^(%d+ %w+)(!?)(.*)')
  spend(40, #record)
  if not claim then
    finish(q, 'aborted', { id }, { (withdraw(q, id, record)) })
  elseif tonumber(redis.call('ZSCORE', q.leased, id) or 0) < now() then
    finish(q, 'aborted', { id }, { state }) -- there may be no consumer left to take it back
  elseif mark == '' then
    redis.call('HSET', q.state, id, claim .. '!' .. notes)
    redis.pcall('PUBLISH', q.messages .. '/abort', id)
    announce(q, 'j', { id })
  end
  return mark ~= '!'
end

return abort
