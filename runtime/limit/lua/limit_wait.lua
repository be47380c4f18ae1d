-- Gives turns to the first waiters of a client's line, and notes what is left of that line (lib/lines.lua).
-- KEYS: usage
-- ARGV: client, the cost of its whole line, the horizon up to which turns are given, the lead that a reply
-- needs to arrive before a turn, the time to count from after a test server's jump or else 0, and some
-- waiters in order, each as "COST SKIPPED AGE PATIENCE NEW LIMITS;". SKIPPED is the cost of those before it
-- that are not listed. Times are microseconds.
-- Replies: the time, the turn of the first that still waits, how soon to ask again; then for each waiter
-- its turn, 0 if it still waits, or minus the time until a turn for which it lacks the patience
local stamp = import('clock')
local int = import('int')
local spend = import('budget')
local read_usage, next_turn, charge = import('rate')
local read_lines, note, save, last_turn = import('lines')

local LONGEST_PAUSE, NOTE_LIFE = 1000000, 3000000

return function(keys, client, backlog, horizon, lead, since, waiters)
  local key, now = keys[1], stamp() + 0
  local stored = redis.call('GET', key) or ''
  local rivals, state = read_lines(stored, now, client)
  backlog, horizon, lead = backlog + 0, horizon + 0, lead + 0
  local from, near = since ~= '0' and since + 0 or now + lead, now + 2 * lead + math.floor(horizon / 2)
  local far = now + 2 * lead + horizon

  local verdicts, ahead, usage, usage_limits = {}, 0, nil, nil
  local arrival, turn, wake = now, from, now -- of the first that still waits
  for cost, skipped, age, patience, new, limits in string.gmatch(waiters, '(%d+) (%d+) (%d+) (%d+) (%d) ([^;]*);') do
    cost, ahead, patience = cost + 0, ahead + skipped, patience + 0
    local verdict, earliest = 0, from
    if limits ~= usage_limits and (ahead == 0 or new == '1') then
      usage, usage_limits = read_usage(state, limits, from), limits
    end
    if ahead == 0 then
      arrival, turn = now - age, next_turn(usage, cost)
      -- The waiter that came first may look further ahead than the others, which take only the turns
      -- that it has left. So order holds between clients, and no turn goes unused for its sake.
      local first = arrival <= rivals.arrival
      earliest, wake = turn, (first and turn or math.max(turn, rivals.turn) + horizon / 4) - 2 * lead - horizon * 3 / 4
      if (first and turn <= far or not first and math.max(turn, rivals.turn) <= near) and turn - now - lead <= patience then
        state, verdict, usage_limits, wake = charge(usage, turn, cost), turn, nil, now
        spend(3)
      else
        wake = math.max(wake, now + horizon / 8)
      end
    end
    if verdict == 0 and new == '1' and rivals.backlog + ahead > 0 then
      earliest = math.max(earliest, last_turn(usage, rivals.backlog + ahead + cost))
    end
    if verdict == 0 and earliest - now - lead > patience then
      verdict, wake = now - earliest, ahead == 0 and now or wake
    end
    if verdict == 0 then
      ahead = ahead + cost
    else
      backlog = backlog - cost
    end
    verdicts[#verdicts + 1] = int(verdict)
  end

  if backlog > 0 then
    state = state .. note(now, NOTE_LIFE + lead, client, backlog, arrival, turn)
  end
  if state ~= stored then
    save(key, state, now)
  end
  return string.format('%d %d %d ', now, turn, math.floor(math.min(wake - now, LONGEST_PAUSE))) .. table.concat(verdicts, ' ')
end
