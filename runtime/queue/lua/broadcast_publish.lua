-- Publishes a message. It is a script so that a resend does not publish it again.
-- KEYS: the channel, which only picks the server    ARGV: the envelope
return function(keys, envelope)
  redis.call('PUBLISH', keys[1], envelope)
end
