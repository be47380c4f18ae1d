-- Returns the last token that a counter remembers.
local function counted(counter)
  return tonumber(redis.call('GET', counter) or 0) or error('WRONGTYPE ' .. counter .. ' holds no number', 0)
end

-- Returns the next fencing token after `last`. The clock carries tokens past expiry, deletion and
-- data loss; `counter` is the key that remembers the last one for good, if the lock has one.
local function next_token(last, counter)
  local millis, micros = now()
  if counter then
    last = math.max(last, counted(counter))
  end
  local token = math.max(last + 1, millis * 1000 + micros)
  if counter then
    redis.call('SET', counter, int(token))
  end
  return token
end
