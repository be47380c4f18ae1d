local outcome = import('outcome')
local read_steps = import('steps')
local spend = import('budget')

-- Performs the calls of a frame until the budget is spent. `operation` is the script's one operation,
-- or the list of those that its commits use; a commit is a step that holds a count, then that many steps.
-- Returns the text and the attachments that frame.lua describes, and the last error of any call.
local function run_batch(operation, all_keys, args)
  local next_step = read_steps(all_keys, args, 2)
  local check
  if type(operation) == 'table' then
    local check_commit = import('commit')
    check = check_commit
  end
  local said, attached, failure = {}, nil, nil
  local call, last_mark, last_text = 0, '+', ''
  local index, keys, first, last = next_step()
  while index do
    local mark, text, attachment
    if check then
      mark, text = outcome(check(operation, next_step, args, tonumber(args[last])))
    else
      mark, text, attachment = outcome(pcall(operation, keys, unpack(args, first, last)))
    end
    local bytes = #text
    if text ~= last_text or mark ~= last_mark then
      last_mark, last_text = mark, text
      said[#said + 1] = string.format('%d%s%d:', call, mark, bytes) .. text
      failure = mark == '!' and text or failure
    end
    if attachment then
      attached = attached or { '' }
      attached[#attached + 1] = call
      attached[#attached + 1] = attachment
      for i = 1, #attachment do
        bytes = bytes + 128 + (attachment[i] and #attachment[i] or 0)
      end
    end
    call = call + 1
    index, keys, first, last = next_step()
    if index and spend(4, bytes) then
      said[#said + 1] = call .. '>0:'
      break
    end
  end
  return table.concat(said), attached, failure
end

return run_batch
