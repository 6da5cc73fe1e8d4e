#pragma once

#include <functional>
#include <utility>

#include "base/scheduler.hpp"

namespace snowshed {

/// A function to call once, and the thread to call it on. With no scheduler it runs on the engine's thread, in the
/// midst of the engine's work, and must be brief.
template <class T>
struct Callback {
    Scheduler* on = nullptr;
    std::function<void(T)> call;

    void operator()(T result) {
        if (on == nullptr) return call(std::move(result));
        on->post([call = std::move(call), result = std::move(result)]() mutable { call(std::move(result)); });
    }
};

}  // namespace snowshed
