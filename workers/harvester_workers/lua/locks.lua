-- Releases and then grants politeness locks, on Redis's clock. Times are in milliseconds.
--
-- A lock is a hash:
--   s<N>     "<free at> <token>": a slot that is held; or "<free at> -" during the gap after a request
--   w<job>   "<place> <until>": a job that waits for the lock, and keeps its place for as long as it keeps asking
--   quiet    "<until>": no slot is given before then
--
-- ARGV[1] is JSON, in which locks are named by their place in KEYS:
--   renewals  [key, slot, token, hold]
--   releases  [key, slot, token, gap, quiet]; slot -1 means wherever the token is
--   claims    [token, job, hold, key, slots, key, slots ...]
-- For each claim the reply is [0, slot, slot ...], or [how long to wait]. Running it twice does no harm.

local ASK_AGAIN = 25
local KEEPS_PLACE = 500

local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function put(key, field, lasts_until, value)
  redis.call("HSET", key, field, value)
  if redis.call("PTTL", key) < lasts_until - now + 1 then
    redis.call("PEXPIRE", key, lasts_until - now + 1)
  end
end

local function put_slot(key, slot, free_at, token)
  put(key, "s" .. slot, free_at, string.format("%d %s", free_at, token))
end

local function split(value)
  local first, second = string.match(value or "0 -", "^(%d+) ?(.*)$")
  return tonumber(first), second
end

local function read(key)
  local flat, fields = redis.call("HGETALL", key), {}
  for i = 1, #flat, 2 do
    fields[flat[i]] = flat[i + 1]
  end
  return fields
end

local function renew(key, slot, token, hold)
  local free_at, holder = split(redis.call("HGET", key, "s" .. slot) or nil)
  -- The slot is empty if Redis has lost its memory.
  if holder == token or free_at <= now then
    put_slot(key, slot, now + hold, token)
  end
end

local function release(key, slot, token, gap, quiet)
  if slot < 0 then
    for field, value in pairs(read(key)) do
      if select(2, split(value)) == token then
        redis.call("HDEL", key, field)
      end
    end
    return
  end
  -- The clock is rounded down, so a gap is rounded up.
  local ends = now + (gap > 0 and gap + 1 or 0)
  local free_at, holder = split(redis.call("HGET", key, "s" .. slot) or nil)
  if holder == token then
    put_slot(key, slot, ends, "-")
  elseif holder == "-" or free_at <= now then
    put_slot(key, slot, math.max(ends, free_at), "-")
  end
  if quiet > 0 then
    local until_ = math.max(now + quiet + 1, (split(redis.call("HGET", key, "quiet") or nil)))
    put(key, "quiet", until_, string.format("%d", until_))
  end
end

-- A free slot; or nil and the time to wait, having joined the line.
local function find_slot(key, slots, token, job)
  local fields, free, wait = read(key), {}, math.huge
  for slot = 0, slots - 1 do
    local free_at, holder = split(fields["s" .. slot])
    if holder == token then
      return slot
    elseif free_at <= now then
      free[#free + 1] = slot
    else
      wait = math.min(wait, holder == "-" and free_at - now or ASK_AGAIN)
    end
  end

  local mine, line, last = "w" .. job, {}, 0
  for field, value in pairs(fields) do
    if string.sub(field, 1, 1) == "w" then
      local place, kept_until = split(value)
      if tonumber(kept_until) > now then
        line[field], last = place, math.max(last, place)
      else
        redis.call("HDEL", key, field)
      end
    end
  end
  local place, ahead = line[mine] or last + 1, 0
  for _, other in pairs(line) do
    ahead = ahead + (other < place and 1 or 0)
  end

  local quiet = split(fields["quiet"]) - now
  if quiet <= 0 and #free > ahead then
    return free[1]
  end
  wait = math.max(#free > 0 and ASK_AGAIN or wait, quiet)
  put(key, mine, now + wait + KEEPS_PLACE, string.format("%d %d", place, now + wait + KEEPS_PLACE))
  return nil, wait
end

local function claim(wanted)
  local token, job, hold = wanted[1], wanted[2], wanted[3]
  local granted = {0}
  for i = 4, #wanted, 2 do
    local slot, wait = find_slot(KEYS[wanted[i]], wanted[i + 1], token, job)
    if not slot then
      return {wait}
    end
    granted[#granted + 1] = slot
  end
  for n = 2, #granted do
    local key = KEYS[wanted[2 * n]]
    redis.call("HDEL", key, "w" .. job)
    put_slot(key, granted[n], now + hold, token)
  end
  return granted
end

local asked, replies = cjson.decode(ARGV[1]), {}
for _, one in ipairs(asked.renewals) do
  renew(KEYS[one[1]], one[2], one[3], one[4])
end
for _, one in ipairs(asked.releases) do
  release(KEYS[one[1]], one[2], one[3], one[4], one[5])
end
for n, one in ipairs(asked.claims) do
  replies[n] = claim(one)
end
return replies
