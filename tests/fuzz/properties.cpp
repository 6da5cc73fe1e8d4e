// properties TARGET ROUNDS [SEED]: runs a target on its seeds, on every input in findings/TARGET, and on ROUNDS
// mutations of those.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/random.hpp"
#include "base/text.hpp"
#include "fuzz/target.hpp"

namespace snowshed::fuzz {
namespace {

/// Enough for a sanitizer's build. It is there to end a run that never would.
constexpr int cpu_seconds_an_input = 10;

Texts starting_points(const Target& target) {
    auto inputs = target.seeds();
    const auto seeds = static_cast<std::ptrdiff_t>(inputs.size());
    const auto folder = std::filesystem::path(SNOWSHED_FINDINGS) / target.name;
    if (!exists(folder)) return inputs;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        auto& bytes = inputs.emplace_back(entry.file_size(), '\0');
        std::ifstream(entry.path(), std::ios::binary).read(bytes.data(), std::ssize(bytes));
    }
    std::sort(inputs.begin() + seeds, inputs.end());  // a folder has no order of its own
    return inputs;
}

std::string mutation_of(const Texts& inputs, const Texts& words, Random& random) {
    const auto any_of = [&](const Texts& texts) -> const std::string& { return texts[random() % texts.size()]; };
    auto bytes = any_of(inputs);
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        const auto at = random() % (bytes.size() + 1);
        const auto span = 1 + random() % 8;
        const auto& other = any_of(inputs);
        switch (random() % 8) {
            case 0:
                bytes.replace(at, 1, 1, static_cast<char>(random()));
                break;
            case 1:
                if (at < bytes.size()) bytes[at] = static_cast<char>(bytes[at] + (span % 2 == 0 ? 1 : -1));
                break;
            case 2:
                bytes.erase(at, span);
                break;
            case 3:
                bytes.resize(at);
                break;
            case 4:
                bytes.insert(at, bytes.substr(at, span));
                break;
            case 5:
                bytes.insert(at, other.substr(random() % (other.size() + 1), 4 * span));
                break;
            default:
                bytes.replace(at, span % 3, any_of(words));
        }
    }
    return bytes;
}

bool passes(const Target& target, const std::string& bytes) {
    try {
        run_within(cpu_seconds_an_input, target, bytes);
        return true;
    } catch (const std::exception& fault) {
        fmt::print(stderr, "{}\non the input: {}\n", fault.what(), printable(bytes));
        return false;
    }
}

bool holds(const Target& target, std::int64_t rounds, Random random) {
    const auto inputs = starting_points(target);
    const auto words = dictionary(target);
    for (const auto& input : inputs) {
        if (!passes(target, input)) return false;
    }
    for (; rounds > 0; --rounds) {
        if (!passes(target, mutation_of(inputs, words, random))) return false;
    }
    return true;
}

}  // namespace
}  // namespace snowshed::fuzz

int main(int count, char** arguments) {
    using namespace snowshed;
    using namespace snowshed::fuzz;
    const auto rounds = count == 3 || count == 4 ? parse_integer(arguments[2]) : std::nullopt;
    const auto seed = count == 4 ? parse_integer(arguments[3]) : 1;
    for (const auto* target : {&resp_request, &resp_reply, &key_pattern, &quantity, &binlog, &pgoutput, &text}) {
        if (!rounds || !seed || target->name != arguments[1]) continue;
        return holds(*target, *rounds, Random(static_cast<std::uint64_t>(*seed))) ? 0 : 1;
    }
    fmt::print(stderr, "usage: properties TARGET ROUNDS [SEED]\n");
    return 2;
}
