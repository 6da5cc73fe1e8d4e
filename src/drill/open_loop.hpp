#pragma once

#include <memory>
#include <vector>

#include "drill/catalog.hpp"
#include "drill/zipf.hpp"
#include "net/loop.hpp"

namespace snowshed::drill {

/// Evenly spaced reads, which the nodes get in turn.
struct Schedule {
    Ids ids;
    unsigned rate = 1;
    /// How many requests that are due together may share a connection.
    unsigned pipeline = 1;
    /// Each GET has its number as a last argument, and each reply, in any order, follows that number. For nodes that
    /// fall further behind than there are connections, where order would hold hits up behind misses.
    bool is_numbered = false;

    [[nodiscard]] Duration time_of(std::size_t request) const { return Duration(1s) * std::int64_t(request) / rate; }
    [[nodiscard]] std::size_t requests_in(Duration time) const { return static_cast<std::size_t>(time * rate / 1s); }
};

struct Answer {
    Ending ending = Ending::unanswered;
    /// From when the request was due, so a stall anywhere counts against every request that it holds up.
    Duration latency = Duration::max();
};

/// Sends each request when it is due, whatever became of the earlier ones, from a thread of its own. Like an
/// application's pool it takes an idle connection or opens one, so a slow reply holds up no other.
class OpenLoop {
public:
    /// The schedule must outlive it.
    OpenLoop(const Schedule& schedule, const std::vector<std::uint16_t>& ports, Time start);
    OpenLoop(const OpenLoop&) = delete;
    OpenLoop& operator=(const OpenLoop&) = delete;
    ~OpenLoop();

    /// Whether every request has been sent and has ended.
    [[nodiscard]] bool done();
    /// One for each request.
    [[nodiscard]] std::vector<Answer> answers();

private:
    class Sender;

    net::LoopThread thread_{"load"};
    std::unique_ptr<Sender> sender_;
};

}  // namespace snowshed::drill
