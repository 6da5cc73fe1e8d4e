#include "wording/quantity.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/text.hpp"

namespace snowshed {
namespace {

struct Unit {
    std::int64_t size;
    std::array<std::string_view, 5> names;  // the first is the one that is printed
};

constexpr auto time_units = std::to_array<Unit>({
    {86'400'000, {"d", "day", "days"}},
    {3'600'000, {"h", "hr", "hrs", "hour", "hours"}},
    {60'000, {"m", "min", "mins", "minute", "minutes"}},
    {1'000, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
});

constexpr auto size_units = std::to_array<Unit>({
    {std::int64_t{1} << 40U, {"TiB", "TB", "Ti", "T"}},
    {std::int64_t{1} << 30U, {"GiB", "GB", "Gi", "G"}},
    {std::int64_t{1} << 20U, {"MiB", "MB", "Mi", "M"}},
    {std::int64_t{1} << 10U, {"KiB", "KB", "Ki", "K"}},
    {1, {"B", "bytes"}},
});

/// Far past any useful amount, and still exact in a double.
constexpr double largest_amount = 0x1p52;

/// Takes the leading characters that are in the set, and the spaces around them.
std::string_view take(std::string_view& text, std::string_view set) {
    const auto skip = [&](std::string_view characters) {
        const auto run = text.substr(0, text.find_first_not_of(characters));
        text.remove_prefix(run.size());
        return run;
    };
    skip(" \t");
    const auto run = skip(set);
    skip(" \t");
    return run;
}

std::optional<double> take_number(std::string_view& text) {
    const auto digits = take(text, "0123456789.");
    double number = 0;
    const auto [stop, fault] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (fault != std::errc() || stop != digits.data() + digits.size()) return std::nullopt;
    return number;
}

/// Adds up numbers that each have a unit, the larger units first.
std::optional<double> sum_of(std::string_view text, std::span<const Unit> units) {
    if (auto rest = text; take_number(rest) == 0.0 && rest.empty()) return 0;
    double sum = 0;
    do {
        const auto number = take_number(text);
        const auto word = take(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
        const auto unit = std::ranges::find_if(units, [&](const Unit& each) {
            return std::ranges::any_of(each.names, [&](std::string_view name) { return same_word(name, word); });
        });
        if (!number || word.empty() || unit == units.end()) return std::nullopt;
        sum += *number * static_cast<double>(unit->size);
        units = {unit + 1, units.end()};
    } while (!text.empty());
    return sum;
}

Expected<std::int64_t> parse_amount(std::string_view text, std::span<const Unit> units, std::string_view wanted) {
    const auto sum = sum_of(text, units);
    if (!sum) {
        auto rest = text;
        const bool bare = take_number(rest) && rest.empty();
        return fail(Fault::input, "\"{}\" {} {}", printable(text), bare ? "has no unit: write" : "is not", wanted);
    }
    if (*sum > largest_amount) return fail(Fault::input, "\"{}\" is too large", printable(text));
    if (*sum > 0 && *sum < 1)
        return fail(Fault::input, "\"{}\" is less than 1{}", printable(text), units.back().names.front());
    return std::llround(*sum);
}

std::string format_amount(std::int64_t amount, std::span<const Unit> units) {
    if (amount == 0) return "0";
    const auto unit = std::ranges::find_if(units, [&](const Unit& each) { return amount % each.size == 0; });
    return fmt::format("{}{}", amount / unit->size, unit->names.front());
}

}  // namespace

Expected<Millis> parse_duration(std::string_view text) {
    return parse_amount(text, time_units, R"(a duration such as "500ms", "30s", "5m", "1h30m" or "7d")")
        .map([](std::int64_t count) { return Millis(count); });
}

Expected<Ttl> parse_ttl(std::string_view text) {
    if (same_word(text, "never")) return Ttl::never();
    const auto dots = text.find("..");
    if (dots == std::string_view::npos || text.find("...") != std::string_view::npos) {
        return parse_amount(text, time_units,
                            R"(a duration such as "30s", "5m" or "7d", or a range such as "30m..40m")")
            .map([](std::int64_t count) { return Ttl(Millis(count)); });
    }
    const auto from = parse_duration(text.substr(0, dots));
    if (!from) return fail(from.error());
    return parse_duration(text.substr(dots + 2)).map([&](Millis to) { return Ttl(*from, to); });
}

Expected<std::size_t> parse_size(std::string_view text) {
    return parse_amount(text, size_units, R"(a size such as "256MiB" or "1.5GiB")").map([](std::int64_t bytes) {
        return static_cast<std::size_t>(bytes);
    });
}

Expected<double> parse_share(std::string_view text) {
    auto rest = text;
    const auto number = take_number(rest);
    const auto sign = take(rest, "%");
    if (number && rest.empty() && sign == "%" && *number <= largest_amount) return *number / 100;
    if (number && rest.empty() && sign.empty() && *number < 1) return *number;
    return fail(Fault::input, R"("{}" is not a percentage such as "10%")", printable(text));
}

std::string format_duration(Millis duration) {
    return format_amount(duration.count(), time_units);
}

std::string format_ttl(const Ttl& ttl) {
    if (ttl.is_never()) return "never";
    return (ttl.shortest ? format_duration(*ttl.shortest) + ".." : "") + format_duration(ttl.longest);
}

std::string format_size(std::size_t bytes) {
    return format_amount(static_cast<std::int64_t>(bytes), size_units);
}

std::string format_share(double share) {
    // Never with an exponent, which could not be read back. Twelve places hide the error of the multiplication.
    auto digits = fmt::format("{:.12f}", share * 100);
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.ends_with('.')) digits.pop_back();
    return digits + '%';
}

}  // namespace snowshed
