#include "lab/scratch.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "base/random.hpp"

namespace snowshed::lab {
namespace {

bool can_bind(unsigned port) {
    const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<std::uint16_t>(port)),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const bool bound = bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
    close(descriptor);
    return bound;
}

}  // namespace

TempFolder::TempFolder() {
    std::string name = std::filesystem::temp_directory_path() / "snowshed-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
        throw std::runtime_error(fmt::format("cannot make {}: {}", name, system_message(errno)));
    }
    path_ = name;
}

TempFolder::~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::write(std::string_view name, std::string_view text) const {
    auto path = file(name);
    if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) {
        throw std::runtime_error(fmt::format("cannot write {}: {}", path, system_message(errno)));
    }
    return path;
}

std::uint16_t free_port() {
    constexpr unsigned first = 12'000;
    constexpr unsigned count = 10'000;
    static std::atomic<std::uint64_t> next = Random::fresh_seed() % count;
    for (unsigned tries = 0; tries < count; ++tries) {
        const auto port = static_cast<std::uint16_t>(first + next++ % count);
        if (can_bind(port) && can_bind(port + count)) return port;
    }
    throw std::runtime_error("no loopback port is free");
}

bool eventually(const std::function<bool()>& condition, Duration patience) {
    const auto deadline = Clock::now() + patience;
    while (!condition()) {
        if (Clock::now() > deadline) return false;
        std::this_thread::sleep_for(10ms);
    }
    return true;
}

}  // namespace snowshed::lab
