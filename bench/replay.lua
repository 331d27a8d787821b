-- For wrk: sends the requests listed in a file, in turn, and ends with one line of figures.
local queue, sent = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local fields = {}
    for field in (line .. "\t"):gmatch("([^\t]*)\t") do table.insert(fields, field) end
    local body = #fields[4] > 0 and fields[4] or nil
    table.insert(queue, wrk.format(fields[1], fields[2], {authorization = "Bearer " .. fields[3]}, body))
  end
end

function request()
  sent = sent + 1
  return queue[(sent - 1) % #queue + 1]
end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(summary.requests / summary.duration * 1e6, failed, latency:percentile(50), latency:percentile(99), latency.max)
end
