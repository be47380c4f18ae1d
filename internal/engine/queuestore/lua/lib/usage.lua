local stamp = import('clock')
local read_usage, room, next_turn, charge = import('rate')
local get_record = import('records')

-- The usage of a rate is a record. Its field is "q" for the queue, "t" and a tenant, or "k" and a key's line.

-- Returns how many messages a rate lets start now, and when the next may if none does.
local function allowance(q, field, rate)
  local usage = read_usage(get_record(q, field) or false, rate, tonumber(stamp()))
  local allowed = room(usage)
  return allowed, allowed == 0 and math.ceil(next_turn(usage, 1) / 1000) or nil
end

-- Adds the record that charges `count` starts to a list for put_records.
local function add_charge(q, records, field, rate, count)
  local micros = tonumber(stamp())
  local state, expires = charge(read_usage(get_record(q, field) or false, rate, micros), micros, count)
  records[#records + 1] = { field, state, math.ceil(expires / 1000) }
end

return allowance, add_charge
