// simulate FIRST COUNT   checks the promises on that many seeds
// simulate SEED          tells one seed's whole story
#include <malloc.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "simulation/world.hpp"

namespace {

using namespace snowshed;

struct Totals {
    std::size_t reads = 0;
    std::size_t writes = 0;
    std::size_t queries = 0;
    std::size_t faults = 0;
    std::size_t violations = 0;
};

void run(std::int64_t seed, bool is_told, Totals& totals) {
    sim::World world(static_cast<std::uint64_t>(seed), is_told);
    try {
        world.run();
    } catch (const sim::Violation& violation) {
        const auto subject = violation.promise == 0 ? "recovery" : fmt::format("promise {}", violation.promise);
        fmt::print("seed {}: {}: {}\n", seed, subject, violation.story);
        ++totals.violations;
    } catch (const std::exception& error) {
        fmt::print("seed {}: {}\n", seed, error.what());
        ++totals.violations;
    }
    const auto& history = world.history();
    totals.reads += history.reads.size();
    totals.writes += history.writes.size();
    totals.queries += history.queries.size();
    totals.faults += history.spells.size();
}

}  // namespace

int main(int argc, char** argv) {
    const auto first = argc == 2 || argc == 3 ? parse_integer(argv[1]) : std::nullopt;
    const auto count = argc == 3 ? parse_integer(argv[2]) : 1;
    if (!first || !count) {
        fmt::print(stderr, "usage: simulate FIRST_SEED COUNT, or simulate SEED for its whole story\n");
        return 2;
    }
    // Each engine's tables would otherwise be handed back to the kernel, and faulted in again for the next.
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    log::set_level(log::Level::off);
    Totals totals;
    for (auto seed = *first; seed < *first + *count; ++seed) run(seed, argc == 2, totals);
    fmt::print("{} seeds, {} reads, {} writes, {} queries, {} faults: {} violations\n", *count, totals.reads,
               totals.writes, totals.queries, totals.faults, totals.violations);
    return totals.violations == 0 ? 0 : 1;
}
