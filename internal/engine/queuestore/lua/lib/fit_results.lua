-- Returns the ids, states and results of those jobs that can end on a full server. A result that would take more than
-- its message frees becomes false, and `failed` gets its id and "dropped". But a run needs the result of a job that
-- it has called. Such a job stays leased, and `failed` gets its id and "no room".
local function fit_results(q, ids, states, results, failed)
  local ending, their_states, details = {}, {}, {}
  for i, id in ipairs(ids) do
    local fits = #results[i] + 32 <= redis.call('HSTRLEN', q.messages, id)
    local stays = not fits and string.sub(states[i], -3) == ',>;'
    if not fits then
      local n = #failed
      failed[n + 1], failed[n + 2] = id, stays and 'no room' or 'dropped'
    end
    if not stays then
      local n = #ending + 1
      ending[n], their_states[n], details[n] = id, states[i], fits and results[i]
    end
  end
  return ending, their_states, details
end

return fit_results
