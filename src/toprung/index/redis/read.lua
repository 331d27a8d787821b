-- Answers many questions about one shard, at one moment.
--
-- KEYS: the shard's state, then each ranking's order and keys.
-- ARGV, for each question: its kind, the index in KEYS of its order, a text, and how many members it wants before and
-- after the place that it finds.
-- The reply: the state, then for each question a value, that place, the ranking's size, and the members.

local call = redis.call
local reply, n, sizes = {call('GET', KEYS[1]) or ''}, 1, {}

for i = 1, #ARGV, 5 do
  local kind, at, text, after = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2], ARGV[i + 4]
  local order, value, place, members = KEYS[at], '', 0, 0
  sizes[at] = sizes[at] or call('ZCARD', order)

  if kind == 'count' then  -- the text is a member, which need not be there
    place = call('ZLEXCOUNT', order, '-', '(' .. text)
  elseif kind == 'counts' then  -- the text has many, each after its length, and their places take the place of members
    local from, member = 1
    members = {}
    while from <= #text do
      member, from = struct.unpack('>Hc0', text, from)
      members[#members + 1] = call('ZLEXCOUNT', order, '-', '(' .. member)
    end
  elseif kind == 'seek' then  -- the text is a place
    place = tonumber(text)
  elseif kind == 'keys' then  -- the text has a player on each line, and their values take the place of members
    local players = {}
    for player in text:gmatch('[^\n]+') do players[#players + 1] = player end
    members = call('HMGET', KEYS[at + 1], unpack(players))
  else  -- 'find': the text is a player
    value = call('HGET', KEYS[at + 1], text) or ''
    if value == '' then
      after = '0'
    else
      local last = value:byte(16)
      place = call('ZRANK', order, value:sub(1, 15) .. string.char(last - last % 2) .. text)
    end
  end
  if after ~= '0' then
    members = call('ZRANGE', order, math.max(place - ARGV[i + 3], 0), place + after - 1)
  end

  reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4], n = value, place, sizes[at], members, n + 4
end
return reply
