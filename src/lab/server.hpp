#pragma once

#include <cstdint>
#include <optional>

#include "lab/process.hpp"
#include "lab/scratch.hpp"

namespace snowshed::lab {

/// A server with a loopback port and a folder of its own. Both outlast a kill.
class Server {
public:
    virtual ~Server() = default;

    [[nodiscard]] std::uint16_t port() const { return port_; }
    [[nodiscard]] const TempFolder& folder() const { return folder_; }
    [[nodiscard]] Process& process() { return *process_; }

    void kill() { process_->kill(); }
    void freeze() { process_->freeze(); }
    void thaw() { process_->thaw(); }
    /// Kills it if it is running, starts it again and waits until it answers.
    void restart();

protected:
    void start(Arguments command, std::optional<Account> account = {});

private:
    [[nodiscard]] virtual bool answers() = 0;

    TempFolder folder_;
    std::uint16_t port_ = free_port();
    Launch launch_;
    std::optional<Process> process_;
};

}  // namespace snowshed::lab
