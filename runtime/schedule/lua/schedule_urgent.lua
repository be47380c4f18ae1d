-- Does nothing. A commit that has this step runs on a full server.
-- KEYS: schedule
return function()
end
