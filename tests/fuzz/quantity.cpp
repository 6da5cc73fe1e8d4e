// Input: text as somebody might type it. The same bytes also choose the terms of an amount whose value is known.
#include "wording/quantity.hpp"

#include <array>
#include <cmath>
#include <span>

#include "fuzz/input.hpp"
#include "fuzz/target.hpp"

namespace snowshed::fuzz {
namespace {

struct Measure {
    std::int64_t size;
    std::array<std::string_view, 3> spellings;
};

constexpr auto time_measures = std::to_array<Measure>({{86'400'000, {"d", " days", "D "}},
                                                       {3'600'000, {"h", " hours ", "Hr"}},
                                                       {60'000, {"m", "\tminutes", "MIN"}},
                                                       {1'000, {"s", " second ", "secs"}},
                                                       {1, {"ms", " milliseconds", "MS"}}});
constexpr auto size_measures = std::to_array<Measure>({{1LL << 40U, {"TiB", " tb", "T "}},
                                                       {1LL << 30U, {"GiB", " gb", "Gi"}},
                                                       {1LL << 20U, {"MiB", "mb ", "M"}},
                                                       {1LL << 10U, {"KiB", " kB", "k"}},
                                                       {1, {"B", " bytes", "b"}}});

struct Amount {
    std::string text;
    std::int64_t value = 0;
};

Amount draw_amount(std::string_view bytes, std::span<const Measure> measures) {
    Input input(bytes);
    Amount amount;
    for (const auto& measure : measures) {
        if (input.byte() % 2 == 1 && !(amount.text.empty() && &measure == &measures.back())) continue;
        const auto count = static_cast<std::int64_t>(input.number(2) % 4000);
        const auto quarters = measure.size > 1 ? input.byte() % 4 : 0;
        amount.text += std::to_string(count) + std::array{"", ".25", ".5", ".750"}[quarters];
        amount.text += input.one_of(measure.spellings);
        amount.value += count * measure.size + quarters * measure.size / 4;
    }
    return amount;
}

/// What was read; nothing, after checking the error, if it was refused.
template <class Value>
std::optional<Value> accepted(const Expected<Value>& parsed, std::string_view text) {
    if (!parsed) require_printable(parsed.error().message);
    require(!parsed || text.find_first_of("-+,") == std::string_view::npos, "a sign or a comma is never passed over");
    return parsed ? std::optional(*parsed) : std::nullopt;
}

void run_quantity(std::string_view text) {
    const auto duration = accepted(parse_duration(text), text);
    const auto ttl = accepted(parse_ttl(text), text);
    if (duration) {
        require(*duration >= 0ms && parse_duration(format_duration(*duration)) == *duration, "a duration reads back");
        require(ttl && !ttl->shortest && ttl->longest == *duration, "a duration is a TTL");
    }
    if (ttl) {
        const auto again = parse_ttl(format_ttl(*ttl));
        require(again && again->shortest == ttl->shortest && again->longest == ttl->longest, "a TTL reads back");
    }
    if (const auto size = accepted(parse_size(text), text)) {
        require(parse_size(format_size(*size)) == *size, "a size reads back");
    }
    if (const auto share = accepted(parse_share(text), text)) {
        const auto again = parse_share(format_share(*share));
        require(*share >= 0 && again && std::abs(*again - *share) <= 1e-12 * std::max(*share, 1.0),
                "a share reads back");
    }

    const auto time = draw_amount(text, time_measures);
    require(parse_duration(time.text) == Millis(time.value), "a duration is the sum of its terms");
    const auto size = draw_amount(text, size_measures);
    require(parse_size(size.text) == static_cast<std::size_t>(size.value), "a size is the sum of its terms");
}

Texts quantity_seeds() {
    return {"0", "500ms", "1h 30m 5.5s", "2 days", "30m..40m", "never", "256MiB", "1.5 G", "12.5%", "0.125"};
}

}  // namespace

const Target quantity{"quantity", run_quantity, quantity_seeds,
                      ". .. % 0 00000000 99999999 4503599627370496 d h m s ms minutes TiB kb B never e9 \t"};

}  // namespace snowshed::fuzz
