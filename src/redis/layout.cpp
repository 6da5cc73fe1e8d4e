#include "redis/layout.hpp"

#include <algorithm>

#include "resp/slots.hpp"

namespace snowshed::redis {

const Primary* Layout::owner_of(std::string_view key) const {
    const std::size_t index = owners ? (*owners)[resp::slot_of(key)] : 0;
    return index < primaries.size() ? &primaries[index] : nullptr;
}

const Primary* Layout::any() const {
    if (primaries.empty()) return nullptr;
    const auto up = std::ranges::find_if(primaries, [](const Primary& each) { return !each.outage; });
    return up == primaries.end() ? &primaries.front() : &*up;
}

const Primary* Layout::find(const net::Endpoint& endpoint) const {
    const auto found = std::ranges::find(primaries, endpoint, &Primary::endpoint);
    return found == primaries.end() ? nullptr : &*found;
}

Error Layout::why_empty() const {
    return outage ? outage->error : Error{Fault::timeout, "the Redis primary has not been found yet"};
}

}  // namespace snowshed::redis
