-- Runs some reads of one shard at one moment.
--
-- KEYS: the shard's state, then each command's key. ARGV, for each command: its name, a count, and that many arguments.
-- The reply: the state, then each command's.

local reply, at = {redis.call('GET', KEYS[1]) or ''}, 1
for k = 2, #KEYS do
  local last = at + 1 + ARGV[at + 1]
  reply[k], at = redis.call(ARGV[at], KEYS[k], unpack(ARGV, at + 2, last)), last + 1
end
return reply
