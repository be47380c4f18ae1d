-- Ends runs, and keeps the journal of each for as long as its message's end is kept. A run that has been aborted
-- without its pass knowing does not end, but gets another pass.
-- KEYS: all of a queue's, then the journal of each run
-- ARGV: settings, then for each run its ticket, its id, 1 if its pass knows that it is stopping, and its outcome
-- Replies: each id whose claim no longer has it, followed by "lost"
-- On a full server a reason is cut short, and a run whose result takes more than its message frees waits for room.
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local is_full = import('memory')
local standing = import('state')
local retention = import('retention')
local finish = import('finish')
local open_runs, put_off, no_room = import('leave')

return function(keys, settings, ...)
  local q, width = open_runs(keys, settings)
  local items, ids, stopping = { ... }, {}, {}
  for i = 1, #items / 4 do
    ids[i], stopping[i] = items[4 * i - 2], redis.call('HEXISTS', keys[width + i], 'x') == 1
  end
  local states, time = redis.call('HMGET', q.state, unpack(ids)), int(now()) .. ' '
  local ended, ended_states, lost, labelled, deadline = {}, {}, {}, nil, nil
  for i, id in ipairs(ids) do
    local ticket, _, knows, outcome = unpack(items, 4 * i - 3, 4 * i)
    if standing(states[i], ticket) ~= 'held' then
      local n = #lost
      lost[n + 1], lost[n + 2] = id, 'lost'
    elseif stopping[i] and knows ~= '1' then
      put_off(q, id, states[i], now())
    elseif is_full() and string.find(outcome, '^done ') and #outcome > redis.call('HSTRLEN', q.messages, id) then
      redis.call('HSET', keys[width + i], 'y', no_room)
      put_off(q, id, states[i], now() + 1000)
    else
      if is_full() and #outcome > 64 and string.find(outcome, '^failed ') then
        outcome = string.gsub(string.sub(outcome, 1, 64), '[\192-\255][\128-\191]*$', '')
      end
      if states[i] ~= labelled then -- the runs of a claim mostly have the same state
        labelled, deadline = states[i], int(now() + retention(q, states[i]))
      end
      redis.call('HSET', keys[width + i], 'o', time .. outcome)
      redis.call('PEXPIREAT', keys[width + i], deadline)
      local n = #ended + 1
      ended[n], ended_states[n] = id, states[i]
      spend(16, #outcome)
    end
  end
  if ended[1] then
    finish(q, 'done', ended, ended_states)
  end
  return pack(lost)
end
