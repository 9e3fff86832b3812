-- Asks in turn for the paths listed in the file given as the argument, and ends with a line of totals.
-- luacheck: globals init request done, read globals wrk

local requests, last = {}, 0

function init(args)
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format(nil, path)
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function done(summary)
  local errors = 0
  for _, count in pairs(summary.errors) do
    errors = errors + count
  end
  print(string.format("[%.0f, %.0f, %.0f, %.0f]", summary.requests, summary.duration, summary.bytes, errors))
end
