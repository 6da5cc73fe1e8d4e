#include "redis/strays.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "core/rules/key.hpp"

namespace snowshed::redis {
namespace {

// Servers that never come back would otherwise be remembered for ever.
constexpr std::size_t most_strays = 4096;

}  // namespace

Strays::Strays(std::string_view node) : node_prefix_(fmt::format("{}{}:", own_prefix, node)) {
    std::ranges::replace_if(node_prefix_, [](char letter) { return letter < '!' || letter > '~'; }, '_');
    process_prefix_ = fmt::format("{}{:x}:", name_for("data:"), Random::fresh_seed());
}

std::string Strays::name_for(std::string_view job) const {
    return node_prefix_ + std::string(job);
}

std::string Strays::next_data_name() {
    return process_prefix_ + std::to_string(++named_);
}

bool Strays::is_inherited(std::string_view name) const {
    return name.starts_with(name_for("data:")) && !name.starts_with(process_prefix_);
}

void Strays::add(Stray stray) {
    const std::lock_guard lock(mutex_);
    if (strays_.size() == most_strays) strays_.pop_front();
    strays_.push_back(std::move(stray));
}

std::vector<Stray> Strays::at(const net::Endpoint& server) const {
    const std::lock_guard lock(mutex_);
    std::vector<Stray> found;
    std::ranges::copy_if(strays_, std::back_inserter(found), [&](const Stray& each) { return each.server == server; });
    return found;
}

void Strays::forget(const std::vector<Stray>& killed) {
    const std::lock_guard lock(mutex_);
    std::erase_if(strays_, [&](const Stray& each) { return std::ranges::find(killed, each) != killed.end(); });
}

}  // namespace snowshed::redis
