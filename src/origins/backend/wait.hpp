#pragma once

#include <functional>
#include <stop_token>

#include "base/clock.hpp"
#include "base/scheduler.hpp"

namespace snowshed::origins {

/// Every wait of one load. The load's own thread does the waiting and the cancelling, so a cancel can never reach a
/// connection that has moved on to another query, and stopping only has to wake that thread.
class Wait {
public:
    /// How long a cancelled query has to end before its connection is closed.
    static constexpr Duration grace = 1s;

    explicit Wait(Time deadline, std::stop_token stop = {}, std::stop_token closing = {});
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;

    /// The deadline has passed, or the load was stopped.
    [[nodiscard]] bool is_over() const;
    /// Readable once the load is stopped.
    [[nodiscard]] int alarm() const { return alarm_.descriptor; }
    [[nodiscard]] int millis_left() const;

    /// While this is set, being over does not end a wait but calls `cancel`, and again now and then, since a
    /// cancel that overtakes its query is lost. `cancel` must return by the time that it is given.
    void cancel_with(std::function<void(Time by)> cancel) { cancel_ = std::move(cancel); }
    /// Cancels if that is due. False means: give up and close the connection.
    [[nodiscard]] bool persist();
    /// Waits for `poll` events. False as for `persist`.
    [[nodiscard]] bool until_ready(int descriptor, short events);

private:
    struct Alarm {
        Alarm();
        Alarm(const Alarm&) = delete;
        Alarm& operator=(const Alarm&) = delete;
        ~Alarm();

        int descriptor;
    };

    Time deadline_;
    std::stop_token stop_;
    std::stop_token closing_;
    Alarm alarm_;
    std::stop_callback<Task> on_stop_;
    std::stop_callback<Task> on_closing_;
    std::function<void(Time)> cancel_;
    Time next_cancel_{};
    Time give_up_ = Time::max();
};

/// Whether an idle connection has something to read, which can only be the server's farewell.
[[nodiscard]] bool has_input(int descriptor);

}  // namespace snowshed::origins
