#include "lab/server.hpp"

namespace snowshed::lab {

void Server::start(Arguments command, std::optional<Account> account) {
    launch_ = {.command = std::move(command), .log = folder_.file("log"), .account = account};
    restart();
}

void Server::restart() {
    process_.emplace(launch_);
    process_->wait_until([this] { return answers(); });
}

}  // namespace snowshed::lab
