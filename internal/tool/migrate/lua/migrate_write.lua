-- Adds a piece to a key that is being copied. A piece that is there already changes nothing.
-- KEYS: the key
-- ARGV: a command, when the key expires or 0, how many items or bytes come before the piece, then the command's
--       arguments. Those of XADD are, for each entry, how many follow, its id and its fields.
return function(keys, command, ends, offset, ...)
  local key = keys[1]
  if command == 'XADD' then
    local args, at, there = { ... }, 1, redis.call('XLEN', key) - tonumber(offset)
    while args[at] do
      local last = at + tonumber(args[at])
      if there <= 0 then
        redis.call('XADD', key, unpack(args, at + 1, last))
      end
      at, there = last + 1, there - 1
    end
  elseif command == 'RPUSH' then
    local there = redis.call('LLEN', key) - tonumber(offset)
    if there >= 0 and there < select('#', ...) then
      redis.call('RPUSH', key, select(there + 1, ...))
    end
  elseif command == 'SETRANGE' then
    redis.call('SETRANGE', key, offset, ...)
  else
    redis.call(command, key, ...)
  end
  if ends ~= '0' then
    redis.call('PEXPIREAT', key, ends)
  end
end
