-- Rate limits, as functions over a state string that the caller keeps. Nothing here calls Redis.
-- Times are microseconds. `limits` is what Go's rate.Encode returns: for each window length,
-- "LENGTH COUNT REFILL BURST ", where a COUNT or BURST of 0 is no limit.
--
-- The state has, for each window length, "LENGTH LAST LEVEL TOTAL OPEN LINGER SLICES;". LAST is the
-- time of the latest grant, which may be a turn in the future. LEVEL is what a token bucket lacked
-- then, in millionths; it takes LINGER longer than the window to refill. TOTAL is what was granted in
-- the window up to LAST, and OPEN the part of that in LAST's own slice. SLICES are the earlier ones,
-- oldest first: the time of the slice's latest grant modulo LENGTH, then its count. A slice counts
-- until a whole window after that grant, which errs against the caller by less than one part in 24.
local SLICES_PER_WINDOW, UNIT = 24, 1000000.0 -- products of Lua 5.4's integers would wrap around

local known_limits, known_plan -- neighbouring calls mostly have the same limits

-- Returns the slice that starts at a position in window.slices: its time, its count and the next
-- position. The open slice comes last. A number is base 128 in bytes from 128, lowest digit first,
-- and ends with one digit of base 64 in a byte from 64.
local function slice_at(window, position)
  local slices, time = window.slices, nil
  if position > #slices then
    return window.last, window.open, position
  end
  local number, weight = 0, 1
  while true do
    local byte = string.byte(slices, position)
    position = position + 1
    if byte >= 128 then
      number, weight = number + (byte - 128) * weight, weight * 128
    elseif time then
      return time, number + (byte - 64) * weight, position
    else
      time = window.last - (window.last - number - (byte - 64) * weight) % window.limit.length
      number, weight = 0, 1
    end
  end
end

-- Forgets what no longer counts at a time.
local function age(window, time)
  local limit, position = window.limit, 1
  if window.last + limit.length <= time then
    window.total, window.open, window.slices = 0, 0, ''
  elseif window.slices ~= '' then
    local granted, count, following = slice_at(window, position)
    while granted + limit.length <= time do
      window.total, position = window.total - count, following
      granted, count, following = slice_at(window, position)
    end
    if position > 1 then
      window.slices = string.sub(window.slices, position)
    end
  end
  local lack = window.level - (time - window.last) * limit.refill / limit.length
  window.lack = lack > 0 and time < window.ends and lack or 0
end

-- Decodes a state, or false for none, as of `now`. The result has a window for each limit, and `from`,
-- the earliest time of the next grant: grants never go back before a reserved turn.
local function read_usage(state, limits, now)
  if limits ~= known_limits then
    known_limits, known_plan = limits, {}
    for name, count, refill, burst in string.gmatch(limits, '(%d+) (%d+) (%d+) (%d+) ') do
      known_plan[#known_plan + 1] = {
        name = name, length = name + 0, count = count + 0, burst = burst + 0,
        refill = (burst == '0' and count or refill) * UNIT,
      }
    end
  end
  local plan, position = known_plan, 1
  local usage = { now = now, from = now, others = '', expires = 0 }
  while state and position <= #state do
    local _, head, name, last, level, total, open, linger =
      string.find(state, '^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) ', position)
    local stop = head and string.find(state, ';', head, true)
    if not stop then
      error('ERR the stored usage of a rate limit is damaged', 0)
    end
    last = last + 0
    if last > usage.from then
      usage.from = last
    end
    local i = #plan
    while i > 0 and plan[i].name ~= name do
      i = i - 1
    end
    if i > 0 then
      local slices = string.sub(state, head + 1, stop - 1)
      usage[i] = {
        limit = plan[i], last = last, level = level + 0.0, lack = 0, total = total + 0, open = open + 0, slices = slices,
        ends = last + name + linger, -- the key can expire then, so a slower bucket must not count for longer
      }
    elseif last + name + linger > now then -- it belongs to callers with other limits
      usage.others = usage.others .. string.sub(state, position, stop)
      usage.expires = math.max(usage.expires, last + name + linger)
    end
    position = stop + 1
  end
  for i = 1, #plan do
    if usage[i] then
      age(usage[i], usage.from)
    else
      usage[i] = { limit = plan[i], last = 0, level = 0, lack = 0, total = 0, open = 0, slices = '', ends = 0 }
    end
  end
  return usage
end

-- Returns how much can be granted now.
local function room(usage)
  local least = usage.from > usage.now and 0 or math.huge
  for i = 1, #usage do
    local window = usage[i]
    local count, burst = window.limit.count, window.limit.burst
    if count > 0 and count - window.total < least then
      least = count - window.total
    end
    if burst > 0 then
      least = math.min(least, burst - math.ceil(window.lack / UNIT))
    end
  end
  return least > 0 and least or 0
end

-- Returns the earliest time, from now on, at which a cost fits. It must be within every count and burst.
local function next_turn(usage, cost)
  local turn = usage.from
  for i = 1, #usage do
    local window = usage[i]
    local limit = window.limit
    local excess, position = limit.count > 0 and window.total + cost - limit.count or 0, 1
    while excess > 0 do
      local granted, count, following = slice_at(window, position)
      excess = following > position and excess - count or 0
      turn, position = math.max(turn, granted + limit.length), following
    end
    local spare = (limit.burst - cost) * UNIT
    if limit.burst > 0 and window.lack > spare then
      local refilled = window.last + math.ceil((window.level - spare) * limit.length / limit.refill)
      turn = math.max(turn, math.min(refilled, window.ends))
    end
  end
  return turn
end

-- Records a grant at a time that next_turn or room has allowed. Returns the new state, and the time
-- from which that is as good as none. The usage is then spent: read the new state to go on.
local function charge(usage, time, cost)
  local state, expires = usage.others, usage.expires
  for i = 1, #usage do
    local window = usage[i]
    local limit = window.limit
    if time > usage.from then
      age(window, time)
    end
    local width = math.ceil(limit.length / SLICES_PER_WINDOW)
    if window.open > 0 and time - time % width > window.last then
      for _, number in ipairs({ window.last % limit.length, window.open }) do
        local digits = ''
        while number >= 64 do
          digits, number = digits .. string.char(128 + number % 128), math.floor(number / 128)
        end
        window.slices = window.slices .. digits .. string.char(64 + number)
      end
      window.open = 0
    end
    local level, linger = math.ceil(window.lack) + cost * UNIT, 0
    if level > limit.refill and limit.burst == 0 then
      level = limit.refill
    elseif level > limit.refill then
      linger = math.ceil((level - limit.refill) * limit.length / limit.refill)
    end
    local head = string.format('%s %d %d %d %d %d ', limit.name, time, level, window.total + cost, window.open + cost, linger)
    state = state .. head .. window.slices .. ';'
    if time + limit.length + linger > expires then
      expires = time + limit.length + linger
    end
  end
  return state, expires
end

return read_usage, room, next_turn, charge
