#include "cli/daemon/allowances.hpp"

#include <sys/resource.h>

#include "base/log.hpp"

namespace snowshed::cli {
namespace {

/// The log, feeds, the engine's connections to Redis, clients that are being refused, and origins that a reload adds.
constexpr std::size_t files_for_the_node = 256;
/// An event loop, and its shared and idle connections to Redis.
constexpr std::size_t files_for_a_thread = 64;
/// A query's connection, the one that cancels it, and what wakes it.
constexpr std::size_t files_for_a_query = 4;

}  // namespace

std::size_t raise_open_files() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) return raised.rlim_cur;
    log::warning("cannot raise the limit on open files");
    return limit.rlim_cur;
}

net::Allowance::Amounts clients_allowance(const Config& config, std::size_t open_files) {
    auto kept = admin_allowance.descriptors + files_for_the_node + config.threads * files_for_a_thread;
    for (const auto& origin : config.origins) {
        if (origin.connections) kept += origin.options.max_concurrency * files_for_a_query;
    }
    const auto descriptors = open_files - std::min(kept, open_files / 2);
    if (descriptors < config.max_connections) {
        log::write(config.has("max_connections") ? log::Level::warning : log::Level::info,
                   fmt::format("the limit of {} open files leaves room for {} clients", open_files, descriptors));
    }
    return {.connections = config.max_connections, .descriptors = descriptors, .bytes = config.client_memory};
}

}  // namespace snowshed::cli
