-- Returns for how long a message's end is kept and its id stays taken, and its batch or "". Text is
-- its labels, or a state that ends with them. The caller's settings fill in what it was stored without.
local function retention(q, text)
  local keep, dedupe = tonumber(q.settings.keep or 0), tonumber(q.settings.dedupe or 0)
  if string.sub(text, -4) == ',,,;' then -- as most are
    return keep, 0, ''
  end
  local own_keep, own_dedupe, batch = string.match(text, '#[^,]*,[^,]*,[^,]*,(%d*),(%d*),([^;*]*)%*?%d*;$')
  if not batch then
    return keep, dedupe, ''
  end
  if own_dedupe ~= '0' then
    dedupe = own_dedupe == '' and 0 or tonumber(own_dedupe) -- empty for an id that nobody gave
  end
  return own_keep == '' and keep or tonumber(own_keep), dedupe, batch
end

return retention
