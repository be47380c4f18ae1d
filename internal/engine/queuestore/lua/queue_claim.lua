-- Takes back messages whose leases have expired, then leases the next that may start.
-- KEYS: a queue's, up to paused or all; then those of lib/failures.lua, or for a group the topic's groups;
--       for a waiter, then the idle clients
-- ARGV: settings, ticket, how many (0 only to look), how many the caller can start at once, its name if it will wait for that many
-- Replies: now, milliseconds until there may be more, how many died, a verdict, the caller's role among the idle
--          clients or "", what lib/lease.lua returns, then ids. The verdict is "leased", "paused", or "unlabelled"
--          with ids for queue_label.lua. For a group that finds nothing or is `unsure`, its progress (see
--          lib/groups.lua) stands for "leased".
-- Attaches: their records. It stops after the one that passes `bytes`, and leaves out a leased one that is larger than that.
-- Refuses: "wide" (it needs all keys), "failures" (it needs those keys),
--          "no group" (looked into only if there is nothing to claim)
local now = import('clock')
local int = import('int')
local pack = import('pack')
local spend = import('budget')
local open_queue, check_wide = import('keys')
local earliest = import('wake')
local take_pending = import('take_pending')

local never = 3153600000000 -- a hundred years

return function(keys, settings, ticket, want, free, waiter)
  local q, width = open_queue(keys, settings, 7)
  local millis, died, group = now(), 0, q.settings.group
  check_wide(q)
  local expired = redis.call('ZRANGEBYSCORE', q.leased, '-inf', '(' .. int(millis), 'LIMIT', '0', '100')
  if expired[1] then
    if q.settings.failures then
      local open_failures = import('failures')
      open_failures(q, keys, width)
    end
    local reclaim = import('reclaim')
    local lacking
    died, lacking = reclaim(q, expired)
    if lacking then
      return false, lacking
    end
  end
  local function reply(again, verdict, role, heads)
    return pack({ int(millis), int(again), int(died), verdict, role, heads })
  end
  local flags = redis.call('EXISTS', q.paused, q.wide and q.paused or q.turns)
  if flags > 0 and redis.call('EXISTS', q.paused) == 1 then
    return reply(never, 'paused', '', '')
  end

  local bytes = tonumber(q.settings.bytes)
  local claimed, later, unlabelled = { ids = {}, records = {}, bytes = bytes, states = false }, millis, nil
  if q.wide then
    local schedule = import('schedule')
    local sweep_records = import('records')
    local more = sweep_records(q, 1000)
    later, unlabelled = schedule(q, claimed, tonumber(want))
    if q.settings.batches and not claimed.ids[1] and redis.call('EXISTS', q.batches, q.ended) > 0 then
      local sweep_batches = import('batch_upkeep')
      local sweep_abandoned = import('abandoned')
      more = sweep_batches(q, 1000) or sweep_abandoned(q, tonumber(q.settings.keep or 0)) or more
    end
    later = more and math.min(later, millis + 1) or later -- so that a consumer comes back for the rest
  else
    local emptied = flags == 0 and (want == '0' or take_pending(q, claimed, tonumber(want)))
    if flags > 0 or emptied == nil then
      return false, 'wide'
    end
    later = emptied and earliest(q.pending) or later
  end

  local heads, role, again, verdict = '', '', 0, unlabelled and 'unlabelled' or 'leased'
  if unlabelled then
    local add = import('claimed')
    for _, id in ipairs(unlabelled) do
      add(claimed, id, redis.call('HGET', q.messages, id), false)
      if claimed.bytes <= 0 then
        break
      end
    end
  elseif claimed.ids[1] then
    local lease = import('lease')
    heads = lease(q, claimed, ticket)
  end
  if group and not unlabelled and (q.settings.unsure or not claimed.ids[1]) then
    local find_group, progress_of = import('groups')
    local registry = redis.call('GET', keys[width + 1]) or ''
    if not (claimed.ids[1] or expired[1] or find_group(registry, group)) then
      return false, 'no group'
    end
    verdict = progress_of(registry, group)
  end

  if not unlabelled and later > millis then
    again = math.max(math.min(later, earliest(q.leased) + 1, millis + never) - millis, 0)
  end
  if waiter ~= '' then
    local idle_clients, found = keys[#keys], claimed.ids[1] ~= nil
    local waits = #claimed.ids < tonumber(free) and (want ~= '0' or again > 0)
    if q.settings.listed and (found or not waits) then
      local leave_idle = import('idle')
      local more = later <= millis and (q.wide or earliest(q.pending) <= millis)
      leave_idle(idle_clients, q.messages .. '/wake', waiter, found, more, q.settings.reach)
    end
    if waits then
      local join_idle = import('idle')
      role = join_idle(idle_clients, waiter)
    end
  end
  local ids, records = claimed.ids, claimed.records
  if claimed.bytes < 0 and not unlabelled then
    for i, record in ipairs(records) do
      if record and #record > bytes then
        records[i] = false
        spend(0, #record)
      end
    end
  end
  return reply(again, verdict, role, heads) .. pack(ids), nil, ids[1] and records
end
