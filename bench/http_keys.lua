-- For wrk: asks for keys at random among the first ARGS[1], and ends with a line of JSON.
local requests = {}

function init(args)
    for key = 1, tonumber(args[1]) do
        requests[key] = wrk.format("GET", "/keys/bench:" .. (key - 1))
    end
    -- Without a function to call for every request, wrk is faster.
    wrk.path = "/keys/bench:0"
    if #requests > 1 then
        request = function() return requests[math.random(#requests)] end
    end
end

function done(summary)
    local errors = summary.errors
    print(string.format('{"requests": %d, "seconds": %f, "errors": %d}', summary.requests, summary.duration / 1e6,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
