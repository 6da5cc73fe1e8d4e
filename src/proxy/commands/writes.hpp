// The plain forms of SET, and DEL, on rules' keys. They go through the engine, and so work in an outage too.
#pragma once

#include "proxy/commands/forwarder.hpp"

namespace snowshed::proxy {

class Writes {
public:
    explicit Writes(Conversation& conversation) : conversation_(conversation) {}

    Step set(const Call& call);
    /// DEL and UNLINK; with no Redis, MSET too.
    Step change_many(const Call& call);

private:
    [[nodiscard]] bool must_wait(std::uint64_t key_bits, Effects also);
    [[nodiscard]] Replies::Serial reserve(std::uint64_t key_bits, Effects also);

    Conversation& conversation_;
};

}  // namespace snowshed::proxy
