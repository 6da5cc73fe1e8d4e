#pragma once

#include <memory>
#include <utility>

namespace snowshed {

/// A member that lets its owner hand out callbacks which do nothing once the owner is gone.
/// The owner is destroyed, and the callbacks run, on one thread.
class Lifetime {
public:
    Lifetime() = default;
    Lifetime(const Lifetime&) = delete;
    Lifetime& operator=(const Lifetime&) = delete;

    template <class Callback>
    [[nodiscard]] auto guard(Callback callback) const {
        return [alive = std::weak_ptr<bool>(alive_), callback = std::move(callback)](auto&&... args) mutable {
            if (!alive.expired()) callback(std::forward<decltype(args)>(args)...);
        };
    }

private:
    std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace snowshed
