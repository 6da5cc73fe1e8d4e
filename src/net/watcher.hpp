#pragma once

#include <functional>

#include "net/loop.hpp"

namespace snowshed::net {

/// Owns a descriptor and says when it is ready. The callback may destroy the watcher.
class Watcher {
public:
    struct Events {
        bool read = false;
        bool write = false;
        bool operator==(const Events&) const = default;
    };

    Watcher(Loop& loop, int descriptor, std::function<void(Events)> on_ready);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();

    void watch(Events wanted);
    [[nodiscard]] int descriptor() const { return descriptor_; }

private:
    struct Handle;

    int descriptor_;
    Handle* handle_;  // freed by the loop, once it has let go
};

}  // namespace snowshed::net
