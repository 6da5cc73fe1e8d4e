#include "origins/backend/wait.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace snowshed::origins {
namespace {

constexpr Duration cancel_every = 250ms;

int millis_until(Time when) {
    const auto left = std::clamp<Duration>(when - Clock::now(), {}, 1h);
    return static_cast<int>(std::chrono::ceil<Millis>(left).count());
}

Task ring(int alarm) {
    return [alarm] { eventfd_write(alarm, 1); };
}

}  // namespace

// Should descriptors have run out, `poll` passes over the -1 and the deadline still holds.
Wait::Alarm::Alarm() : descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Wait::Alarm::~Alarm() {
    if (descriptor >= 0) close(descriptor);
}

Wait::Wait(Time deadline, std::stop_token stop, std::stop_token closing)
    : deadline_(deadline),
      stop_(std::move(stop)),
      closing_(std::move(closing)),
      on_stop_(stop_, ring(alarm())),
      on_closing_(closing_, ring(alarm())) {}

bool Wait::is_over() const {
    return stop_.stop_requested() || closing_.stop_requested() || Clock::now() >= deadline_;
}

int Wait::millis_left() const {
    return millis_until(deadline_);
}

bool Wait::persist() {
    if (!is_over()) return true;
    const auto now = Clock::now();
    give_up_ = std::min(give_up_, now + grace);
    if (!cancel_ || now >= give_up_) return false;
    if (now >= next_cancel_) {
        cancel_(give_up_);
        next_cancel_ = std::min(Clock::now() + cancel_every, give_up_);
    }
    return true;
}

bool Wait::until_ready(int descriptor, short events) {
    while (persist()) {
        const bool cancelled = give_up_ != Time::max();
        std::array<pollfd, 2> watched{{{descriptor, events, 0}, {cancelled ? -1 : alarm(), POLLIN, 0}}};
        poll(watched.data(), watched.size(), millis_until(cancelled ? next_cancel_ : deadline_));
        if (watched.front().revents != 0) return true;
    }
    return false;
}

bool has_input(int descriptor) {
    pollfd watched{descriptor, POLLIN, 0};
    return poll(&watched, 1, 0) != 0;
}

}  // namespace snowshed::origins
