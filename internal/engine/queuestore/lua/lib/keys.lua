local last_text, settings = '', {} -- the calls of one run mostly have the same

-- Reads "NAME=VALUE&FLAG&...". settings.go lists the names. A flag has the value "".
local function read_settings(text)
  if text ~= last_text then
    last_text, settings = text, {}
    for name, value in string.gmatch(text, '([^&=]+)=?([^&]*)') do
      settings[name] = value
    end
  end
  return settings
end

-- Returns a queue: its keys by name, and the caller's settings. docs/internals/format.md describes the keys, which always
-- come in this order. A wide call passes all of them, and a narrow call only the first `narrow`.
local function open_queue(keys, text, narrow, first)
  local own = read_settings(text)
  first = first or 1
  if not own.wide then
    local messages, pending, state, leased, dead, turns, paused = unpack(keys, first, first + narrow - 1)
    return {
      settings = own, messages = messages, pending = pending, state = state, leased = leased, dead = dead, turns = turns, paused = paused,
    }, narrow
  end
  local messages, pending, state, leased, dead, turns, paused, lines, holders, records, expiry,
    batches, batch_index, batch_members, ended, ended_pending, ended_state,
    replies, replies_pending, replies_state = unpack(keys, first, first + 19)
  return {
    wide = true, settings = own,
    messages = messages, pending = pending, state = state, leased = leased, dead = dead, turns = turns, paused = paused,
    lines = lines, holders = holders, records = records, expiry = expiry,
    batches = batches, batch_index = batch_index, batch_members = batch_members,
    ended = ended, ended_pending = ended_pending, ended_state = ended_state,
    replies = replies, replies_pending = replies_pending, replies_state = replies_state,
  }, 20
end

-- Fails if a key that batches write has the wrong type.
local function check_batch_keys(q)
  redis.call('ZCARD', q.batch_index)
  redis.call('ZCARD', q.batch_members)
  redis.call('HLEN', q.ended)
  redis.call('ZCARD', q.ended_pending)
  redis.call('HLEN', q.ended_state)
end

local checked -- the last queue that passed in this run

-- Fails if a key that only wide calls write has the wrong type.
local function check_wide(q)
  if q.wide and checked ~= q.lines then
    redis.call('ZCARD', q.turns)
    redis.call('ZCARD', q.lines)
    redis.call('HLEN', q.holders)
    redis.call('HLEN', q.records)
    redis.call('ZCARD', q.expiry)
    if redis.call('HLEN', q.batches) > 0 then
      check_batch_keys(q)
    end
    checked = q.lines
  end
end

return open_queue, check_wide, check_batch_keys
