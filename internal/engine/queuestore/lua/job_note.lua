-- Replaces a note in the state of a leased message. See lib/state.lua.
-- KEYS: a queue's, up to state    ARGV: ticket, id, the note's letter, the whole note or "" for none
-- Refuses: "lost", "aborted"
local open_queue = import('keys')
local standing = import('state')

return function(keys, ticket, id, letter, note)
  local q = open_queue(keys, '', 3)
  local state = redis.call('HGET', q.state, id)
  local now_is = standing(state, ticket)
  if now_is ~= 'held' then
    return false, now_is
  end
  local notes, labels = string.match(state, '^([^#]*)(.*)')
  redis.call('HSET', q.state, id, string.gsub(notes, ';' .. letter .. '[^;]*', '') .. note .. labels)
end
