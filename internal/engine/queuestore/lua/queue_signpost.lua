-- Says for some time that the schema keeps a queue elsewhere than its name alone would.
-- KEYS: the signpost    ARGV: for how long
return function(keys, term)
  redis.call('SET', keys[1], '', 'PX', term)
end
