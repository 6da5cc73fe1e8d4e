#pragma once

#include <string>
#include <vector>

#include "proxy/commands/footprint.hpp"
#include "proxy/commands/greeter.hpp"

namespace snowshed::proxy {

/// The commands of a transaction whose results matter to the daemon: those that change the connection, and those
/// whose results are not for the client as they are.
class ExecReply {
public:
    ExecReply(Conversation& conversation, PinHolder& pin, Greeter& greeter)
        : conversation_(conversation), pin_(pin), greeter_(greeter) {}

    /// For each command that Redis has been asked to queue.
    void expect(const Call& call, Footprint::Filter filter);
    /// For each of the daemon's scripts, which come last.
    void expect_script(const Rule& rule) { scripts_.emplace_back(&rule); }

    [[nodiscard]] bool changes_connection() const { return changes_connection_; }
    /// Redis then sends a result for each channel, and so more than its array announces.
    [[nodiscard]] bool subscribes() const { return subscribes_; }
    [[nodiscard]] bool has_scripts() const { return !scripts_.empty(); }

    /// Acts on the results of a transaction that has run, and gives the reply for the client.
    [[nodiscard]] std::string digest(const resp::Reply& reply);

private:
    struct Noted {
        std::size_t position = 0;
        Footprint::Filter filter = Footprint::Filter::none;
        /// Kept if it is about the connection.
        std::vector<std::string> words;
    };

    std::string digest(const Noted& noted, const resp::Reply& result);

    Conversation& conversation_;
    PinHolder& pin_;
    Greeter& greeter_;
    std::vector<Noted> noted_;
    std::vector<HeldRule> scripts_;
    std::size_t results_ = 0;
    bool changes_connection_ = false;
    bool subscribes_ = false;
};

}  // namespace snowshed::proxy
