-- Runs scripts for lua54.go, as a server with Lua 5.4 would. It speaks RESP on its standard streams: it reads
-- an EVAL, writes each command that the script calls and reads its reply, and ends with the command RETURN.
-- That holds the script's result, as the source of a script that returns the same.

local function read()
  local line = io.read('L') or os.exit()
  local kind, text = line:sub(1, 1), line:sub(2, -3)
  if kind == '+' then
    return { ok = text }
  elseif kind == '-' then
    return { err = text }
  elseif kind == ':' then
    return tonumber(text)
  elseif text == '-1' then
    return false
  elseif kind == '$' then
    return io.read(text + 2):sub(1, -3)
  end
  local list = {}
  for i = 1, tonumber(text) do
    list[i] = read()
  end
  return list
end

local function write(...)
  local parts = { '*' .. select('#', ...) .. '\r\n' }
  for i = 1, select('#', ...) do
    local arg = select(i, ...)
    if math.type(arg) == 'float' then
      arg = string.format('%.17g', arg)
    end
    arg = arg .. ''
    parts[i + 1] = '$' .. #arg .. '\r\n' .. arg .. '\r\n'
  end
  io.write(table.concat(parts)):flush()
end

local function source_of(value)
  if type(value) == 'string' then
    return string.format('%q', value)
  elseif type(value) ~= 'table' then
    return tostring(value)
  elseif value.err or value.ok then
    return string.format('{%s=%q}', value.err and 'err' or 'ok', value.err or value.ok)
  end
  local items = {}
  for i, item in ipairs(value) do
    items[i] = source_of(item)
  end
  return '{' .. table.concat(items, ',') .. '}'
end

local redis = {}

function redis.pcall(...)
  write(...)
  return read()
end

function redis.call(...)
  local reply = redis.pcall(...)
  return type(reply) == 'table' and reply.err and error(reply) or reply
end

function redis.sha1hex(text)
  return redis.call('EVAL', 'return redis.sha1hex(ARGV[1])', 0, text)
end

function redis.error_reply(text)
  return { err = text }
end

local globals, compiled = setmetatable({ redis = redis, unpack = table.unpack }, { __index = _G }), {}
while true do
  local eval = read()
  local source, key_count = eval[2], tonumber(eval[3])
  globals.KEYS, globals.ARGV = table.move(eval, 4, 3 + key_count, 1, {}), table.move(eval, 4 + key_count, #eval, 1, {})
  local ok, result = pcall(function()
    compiled[source] = compiled[source] or assert(load(source, '=user_script', 't', globals))
    return compiled[source]()
  end)
  if not ok and type(result) ~= 'table' then
    result = { err = 'ERR ' .. result }
  end
  write('RETURN', 'return ' .. source_of(result))
end
