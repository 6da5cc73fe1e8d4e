#include "net/allowance.hpp"

#include <malloc.h>

#include "base/log.hpp"

namespace snowshed::net {

void Allowance::Share::change(std::size_t bytes) {
    if (bytes_ == 0) ++allowance_.holders_;
    const auto all = allowance_.bytes_ += bytes - bytes_;
    if (all > allowance_.peak_) allowance_.peak_ = all;
    if (bytes == 0) --allowance_.holders_;
    bytes_ = bytes;
}

void Allowance::return_freed_memory() {
    constexpr std::size_t least_worth_it = std::size_t{16} << 20U;
    const std::size_t now = bytes_;
    if (peak_ < now + std::max(most_bytes_ / 8, least_worth_it)) return;
    peak_ = now;
#ifdef __GLIBC__
    malloc_trim(0);  // by itself, it keeps every free block that lies below one in use
#endif
}

void Allowance::note(Limit limit, std::string_view words) {
    const auto position = static_cast<std::size_t>(limit);
    auto& [count, silent_until] = refusals_[position];
    ++count;
    const auto now = Clock::now();
    auto until = silent_until.load();
    if (limit == Limit::idle_timeout || now < until || !silent_until.compare_exchange_strong(until, now + 1min)) return;
    log::warning("a client was refused ({}): {}", limit_names[position], words);
}

std::vector<Sample> Allowance::samples() const {
    std::vector<Sample> all{
        {.name = "clients",
         .help = "Connections to listen and http.",
         .value = static_cast<double>(connections.taken())},
        {.name = "client_memory_bytes",
         .help = "What their waiting requests and replies take.",
         .value = static_cast<double>(bytes_)},
    };
    for (std::size_t i = 0; i < refusals_.size(); ++i) {
        all.push_back({"clients_refused_total", "Clients turned away or cut off, by the limit that they passed.",
                       "limit", std::string(limit_names[i]), static_cast<double>(refusals_[i].count)});
    }
    return all;
}

}  // namespace snowshed::net
