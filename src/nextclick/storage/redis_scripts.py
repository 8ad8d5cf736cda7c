"""The Lua scripts that make each use of the Redis log one atomic step.

KEYS begin with the records and a hash of facts about them. The records are a sorted set, whose
members are "POSITION TEXT" with the position as their score. A stream would not do: XDEL only
marks an entry, so its bytes stay in memory and in every file that Redis writes afterwards.

Beside them, RECORDS:SESSION maps each of a session's event ids to its position, and
RECORDS:v:VISITOR is the set of a visitor's sessions.
"""

FACTS = """
local records, facts = KEYS[1], KEYS[2]
local history, last, length, node = unpack(
  redis.call('HMGET', facts, 'identity', 'last', 'length', 'node'))
last, length = tonumber(last or 0), tonumber(length or 0)
"""

# ARGV begins with a cursor's history and position.
CHECK_CURSOR = """
if ARGV[1] ~= '' then
  local stop = ARGV[1] == history and last or redis.call('HGET', facts, 'end:' .. ARGV[1])
  if not stop or tonumber(stop) < tonumber(ARGV[2]) then
    return redis.error_reply('DIVERGED log')
  end
end
"""

_CHECKED = f"""{FACTS}
if redis.call('ZCARD', records) ~= length then return redis.error_reply('BROKEN log') end
{CHECK_CURSOR}"""

# ARGV[3] is the most records. The reply's third part is 1 if no more follow.
READ = (
    _CHECKED
    + """
local found = redis.call('ZRANGEBYSCORE', records, '(' .. ARGV[2], '+inf', 'LIMIT', 0, ARGV[3])
return {history or '', last, #found < tonumber(ARGV[3]) and 1 or 0, found}
"""
)

# ARGV[1] is a MessagePack pair of lists: sessions, and visitors. The reply has their members.
RECORDS_OF = """
local records, found = KEYS[1], {}
local sessions, visitors = unpack(cmsgpack.unpack(ARGV[1]))
for _, visitor in ipairs(visitors) do
  for _, session in ipairs(redis.call('SMEMBERS', records .. ':v:' .. visitor)) do
    table.insert(sessions, session)
  end
end
for _, session in ipairs(sessions) do
  for _, position in ipairs(redis.call('HVALS', records .. ':' .. session)) do
    found[#found + 1] = redis.call('ZRANGEBYSCORE', records, position, position)[1]
  end
end
return found
"""

# ARGV[3] names a new history, in case one is due. ARGV[4] is a MessagePack list that has, for
# each record: its kind, sessions, visitor, event id or time, position or '', and text.
APPEND = (
    _CHECKED
    + """
local rows, fresh = cmsgpack.unpack(ARGV[4]), {}
-- A full Redis refuses only a script's first write, so a deletion lets an erasure through.
if rows[1] and rows[1][1] == 'erase' then redis.call('HDEL', facts, 'nothing') end
-- This id changes at each restart and failover, when the last writes may have gone.
local info = redis.pcall('INFO', 'replication')
local now = type(info) == 'string' and string.match(info, 'master_replid:(%x+)') or 'unknown'
redis.call('HSET', facts, 'node', now)
if now ~= node or not history then
  if history then redis.call('HSET', facts, 'end:' .. history, last) end
  history = ARGV[3]
  redis.call('HSET', facts, 'identity', history)
end
local function add(text, given)
  last, length = given ~= '' and tonumber(given) or last + 1, length + 1
  local position = string.format('%d', last)
  redis.call('ZADD', records, position, position .. ' ' .. text)
  return position
end
local function erase(session)
  for _, old in ipairs(redis.call('HVALS', records .. ':' .. session)) do
    length = length - redis.call('ZREMRANGEBYSCORE', records, old, old)
  end
  return redis.call('DEL', records .. ':' .. session) == 1
end
for number, row in ipairs(rows) do
  local kind, sessions, visitor, label, given, text = unpack(row)
  fresh[number] = 1
  if kind == 'event' then
    local session = records .. ':' .. sessions
    local old = label ~= '' and redis.call('HGET', session, label)
    if old and redis.call('ZCOUNT', records, old, old) > 0 then
      fresh[number] = 0
    else
      local position = add(text, given)
      redis.call('HSET', session, label ~= '' and label or position, position)
      if visitor ~= '' then redis.call('SADD', records .. ':v:' .. visitor, sessions) end
    end
  else
    add(text, given)
    for session in string.gmatch(sessions, '%S+') do erase(session) end
    if visitor ~= '' then
      for _, session in ipairs(redis.call('SMEMBERS', records .. ':v:' .. visitor)) do
        if erase(session) and given == '' then
          add('["erase",' .. session .. ',' .. label .. ']', '')
        end
      end
      redis.call('DEL', records .. ':v:' .. visitor)
    end
  end
end
redis.call('HSET', facts, 'last', string.format('%d', last), 'length', length)
return {history, last, fresh}
"""
)

# ARGV[3] lists each record's position and, for an event, its session, visitor and id.
DELETE = (
    _CHECKED
    + """
local rows = cmsgpack.unpack(ARGV[3])
redis.call('HDEL', facts, 'nothing')  -- as for an erasure
for _, row in ipairs(rows) do
  local position, session, visitor, label = unpack(row)
  local removed = redis.call('ZREMRANGEBYSCORE', records, position, position)
  length = length - removed
  if removed == 1 and session ~= '' then
    redis.call('HDEL', records .. ':' .. session, label ~= '' and label or position)
  end
end
for _, row in ipairs(rows) do
  local _, session, visitor = unpack(row)
  if visitor ~= '' and redis.call('EXISTS', records .. ':' .. session) == 0 then
    redis.call('SREM', records .. ':v:' .. visitor, session)
  end
end
return redis.call('HSET', facts, 'length', length)
"""
)

# Something else has removed records. A model that holds them all, up to the position ARGV[1],
# may start the history ARGV[2] afresh.
MEND = """
local last, length = unpack(redis.call('HMGET', KEYS[2], 'last', 'length'))
local count = redis.call('ZCARD', KEYS[1])
if count == tonumber(length or 0) then return 1 end
if tonumber(ARGV[1]) < tonumber(last or 1) then return 0 end
local newest = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]
last = last or math.max(ARGV[1], newest or 0)
redis.call('DEL', KEYS[2])
redis.call('HSET', KEYS[2], 'identity', ARGV[2], 'last', last, 'length', count)
return 1
"""
