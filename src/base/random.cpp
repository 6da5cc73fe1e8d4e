#include "base/random.hpp"

#include <random>

namespace snowshed {

std::uint64_t Random::fresh_seed() {
    std::random_device device;
    return std::uniform_int_distribution<std::uint64_t>()(device);
}

}  // namespace snowshed
