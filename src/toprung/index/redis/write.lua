-- Changes one shard, if it is still as its updater left it. Returns 1 if so.
--
-- KEYS: the shard's state and its list of rankings, then the order and keys of each ranking that changes.
-- ARGV: the state expected, the new state, then for each ranking: its name; how many members go, or -1 to drop the
-- whole ranking; how many players leave; how many come; the members that go; the players that leave; and for each that
-- comes, the member, the player and the value.

local call = redis.call
if (call('GET', KEYS[1]) or '') ~= ARGV[1] then
  return 0
end
-- A script is not rolled back. Were this one to fail halfway, the shard would be left with no state, and built anew.
-- Redis also decides on the first write whether it has the memory.
call('SET', KEYS[1], '')

local at = 3
for k = 3, #KEYS, 2 do
  local name, going, leaving, coming = ARGV[at], tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2]), tonumber(ARGV[at + 3])
  at = at + 4
  if going < 0 then
    call('UNLINK', KEYS[k], KEYS[k + 1])
    call('ZREM', KEYS[2], name)
  elseif going > 0 then
    call('ZREM', KEYS[k], unpack(ARGV, at, at + going - 1))
    at = at + going
  end
  if leaving > 0 then
    call('HDEL', KEYS[k + 1], unpack(ARGV, at, at + leaving - 1))
    at = at + leaving
  end
  if coming > 0 then
    local members, values = {}, {}
    for i = 1, 2 * coming, 2 do
      members[i], members[i + 1], values[i], values[i + 1] = '0', ARGV[at], ARGV[at + 1], ARGV[at + 2]
      at = at + 3
    end
    call('ZADD', KEYS[k], unpack(members))
    call('HSET', KEYS[k + 1], unpack(values))
    call('ZADD', KEYS[2], '0', name)
  end
end

call('SET', KEYS[1], ARGV[2])
return 1
