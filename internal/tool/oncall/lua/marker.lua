-- Does nothing. Whether a server has this script in its cache shows whether an earlier call reached it.
-- KEYS: any    Replies: 1
return 1
