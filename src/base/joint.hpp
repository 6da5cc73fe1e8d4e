#pragma once

#include <functional>
#include <memory>

#include "base/error.hpp"

namespace snowshed {

/// Calls back once all its parts have ended and it has been closed, with the first error among them.
class Joint {
public:
    using Done = std::function<void(Expected<void>)>;

    explicit Joint(Done done) : state_(std::make_shared<State>(State{.done = std::move(done)})) {}

    /// A callback for one more part, which takes any Expected.
    [[nodiscard]] auto part() const {
        ++state_->open;
        return [state = state_](const auto& result) { state->end(result ? Expected<void>() : fail(result.error())); };
    }

    /// There will be no more parts.
    void close() const { state_->end({}); }

private:
    struct State {
        Done done;
        std::size_t open = 1;
        Expected<void> result{};

        void end(const Expected<void>& part) {
            if (result) result = part;
            if (--open == 0) done(result);
        }
    };

    std::shared_ptr<State> state_;
};

}  // namespace snowshed
