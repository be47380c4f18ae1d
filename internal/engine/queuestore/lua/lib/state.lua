-- A message that has been delivered has a state: a head, then notes. The head is its attempts so far,
-- then "!" if its last lease expired. While it is leased, the head is "ATTEMPT TICKET", then "!" if it has been
-- aborted. No other part has a space. The notes are ";eERROR" and, while it is leased, ";pPROGRESS", ";f" if
-- this attempt is final even after a crash (";ft" if that death is told), and its labels.

-- Says whether the claim with a ticket still has a message: "held", "aborted" or "lost".
local function standing(state, ticket)
  local _, last = string.find(state or '', ' ' .. ticket, 1, true)
  if not last then
    return 'lost'
  end
  local after = string.byte(state, last + 1)
  return (not after or after == 59 or after == 35) and 'held' or after == 33 and 'aborted' or 'lost' -- ; # !
end

-- Returns the note of a state's last error, or "".
local function error_note(state)
  return state and string.match(state, '^[^;#]*(;e[^;#]*)') or ''
end

return standing, error_note
