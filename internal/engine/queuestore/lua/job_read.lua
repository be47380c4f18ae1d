-- Reads a job, whether it is in the queue or has ended and is kept.
-- KEYS: all of a queue's    ARGV: id, the most bytes of the record and of the result or 0, 1 if the result is wanted
-- Attaches: "ready", "delayed", "leased" or an outcome of lib/kept.lua; its time; its state; the reason
--           for its death, its result or ""; the whole size of that; its record; the whole size of that
-- Refuses: "absent"
local now = import('clock')
local int = import('int')
local open_queue = import('keys')
local pending_member = import('record')
local read_kept = import('kept')

return function(keys, id, cut_at, with_result)
  local function found(outcome, time, state, detail, record)
    local last = cut_at == '0' and -1 or tonumber(cut_at)
    return nil, nil, { outcome, time, state, string.sub(detail, 1, last), int(#detail), string.sub(record, 1, last), int(#record) }
  end

  local q = open_queue(keys, 'wide')
  local record = redis.call('HGET', q.messages, id)
  if not record then
    local outcome, time, state, detail, kept = read_kept(q, id)
    if not outcome then
      return false, 'absent'
    end
    return found(outcome, time, state, (outcome == 'dead' or outcome == 'completed' and with_result == '1') and detail or '', kept)
  end

  local state = redis.call('HGET', q.state, id) or '0'
  local mark = string.match(state, '^%d+ %w+(!?)')
  if mark then
    local lease_end = tonumber(redis.call('ZSCORE', q.leased, id) or 0)
    return found(mark == '!' and 'aborted' or 'leased', int(lease_end), state, '', record)
  end
  local due = tonumber(redis.call('ZSCORE', q.pending, pending_member(id, record)) or '') or tonumber(string.sub(record, 13, 24), 16) or 0
  return found(due > now() and 'delayed' or 'ready', int(due), state, '', record)
end
