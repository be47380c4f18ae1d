-- What every operation can use.

local time, millis

-- Redis's clock in milliseconds, and the microseconds past that. It stands still during a script.
local function now()
  if not time then
    time = redis.call('TIME')
    millis = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return millis, time[2] % 1000
end

-- A whole number as text. Concatenating one instead would keep only 14 digits.
local function int(n)
  return string.format('%d', n)
end

-- Where the script is in KEYS and ARGV, the last step's keys, and the drafts of an Atomic. They are
-- not locals because the embedded server's Lua detaches those from their closures after an error.
local at = { key = 1, arg = 2, keys = false, drafts = false }

-- Returns the table in which the steps of one Atomic note what they are going to write to a key,
-- so that later steps can check against it. It also makes sure that the key is missing or has the
-- given type. A single call has no later steps and gets an empty table.
local function draft(key, kind)
  local drafts = at.drafts
  if not drafts then
    return {}
  end
  if not drafts[key] then
    local found = redis.call('TYPE', key).ok
    if found ~= 'none' and found ~= kind then
      error('WRONGTYPE ' .. key .. ' holds a ' .. found .. ', not a ' .. kind, 0)
    end
    drafts[key] = {}
  end
  return drafts[key]
end

-- Runs the checks of the next step in ARGV, which is laid out as: number of keys (0 for the keys
-- of the step before), number of arguments, arguments.
local function plan(op)
  local key_count, first = tonumber(ARGV[at.arg]), at.arg + 2
  at.arg = first + ARGV[first - 1]
  if key_count > 0 then
    at.keys = { unpack(KEYS, at.key, at.key + key_count - 1) }
    at.key = at.key + key_count
  end
  return pcall(op, at.keys, unpack(ARGV, first, at.arg - 1))
end
