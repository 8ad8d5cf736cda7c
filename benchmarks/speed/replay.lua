-- For wrk: posts the clicks of a file in turn, as new sessions on each pass, and prints JSON.
local sessions, items, sent, body = {}, {}, 0, ""

function init(arguments)
  local rest = arguments[3]:gsub("ITEM", "%%s"):gsub("NUMBER", "%%d")
  body = '{"session_id":"' .. arguments[2] .. '-%d-%s",' .. rest .. "}"
  for line in io.lines(arguments[1]) do
    local session, item = line:match("^(%d+)\t(%d+)")
    if session then sessions[#sessions + 1], items[#items + 1] = session, item end
  end
end

function request()
  local at, pass = sent % #items + 1, math.floor(sent / #items)
  sent = sent + 1
  return wrk.format("POST", "/v1/recommend", { ["Content-Type"] = "application/json" },
    body:format(pass, sessions[at], items[at], sent))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate":%f,"p50_ms":%f,"p99_ms":%f,"requests":%d,"errors":%d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    summary.requests, errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
