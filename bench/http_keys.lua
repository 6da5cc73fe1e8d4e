-- For wrk: asks for keys at random from ARGS[1] to ARGS[2], and ends with a line of JSON.
local requests = {}

function init(args)
    for key = tonumber(args[1]), tonumber(args[2]) do
        table.insert(requests, wrk.format("GET", "/keys/bench:" .. key))
    end
    -- Without a function to call for every request, wrk is faster.
    wrk.path = "/keys/bench:" .. args[1]
    if #requests > 1 then
        request = function() return requests[math.random(#requests)] end
    end
end

function done(summary)
    local errors = summary.errors
    print(string.format('{"requests": %d, "seconds": %f, "errors": %d}', summary.requests, summary.duration / 1e6,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
