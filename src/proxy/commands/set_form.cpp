#include "proxy/commands/set_form.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.hpp"
#include "resp/writer.hpp"

namespace snowshed::proxy {
namespace {

/// A word that introduces a time: an option of SET and GETEX, or a command's own name.
struct Unit {
    std::string_view word;
    std::string_view in_milliseconds;
    std::int64_t scale;
    bool is_absolute;
};

constexpr auto options = std::to_array<Unit>(
    {{"ex", "PX", 1000, false}, {"px", "PX", 1, false}, {"exat", "PXAT", 1000, true}, {"pxat", "PXAT", 1, true}});
constexpr auto commands = std::to_array<Unit>({{"setex", "PSETEX", 1000, false},
                                               {"psetex", "PSETEX", 1, false},
                                               {"expire", "PEXPIRE", 1000, false},
                                               {"pexpire", "PEXPIRE", 1, false},
                                               {"expireat", "PEXPIREAT", 1000, true},
                                               {"pexpireat", "PEXPIREAT", 1, true}});

const Unit* find_unit(std::span<const Unit> units, std::string_view word) {
    const auto found = std::ranges::find_if(units, [&](const Unit& unit) { return same_word(unit.word, word); });
    return found == units.end() ? nullptr : &*found;
}

bool read_time(SetForm& form, const Unit& unit, resp::Args args, std::size_t at) {
    // Some 250 years since 1970, which the clock's arithmetic can still hold. Redis alone deals with more.
    constexpr std::int64_t longest = 8'000'000'000'000;
    const auto number = at < args.size() ? parse_integer(args[at]) : std::nullopt;
    if (form.ttl || !number || *number <= 0 || *number > longest / unit.scale) return false;
    form.ttl = Millis(*number * unit.scale);
    form.ttl_is_absolute = unit.is_absolute;
    form.ttl_at = at;
    return true;
}

bool read_options(SetForm& form, resp::Args args, std::size_t from) {
    for (auto at = from; at < args.size(); ++at) {
        if (const auto* const unit = find_unit(options, args[at])) {
            if (!read_time(form, *unit, args, ++at)) return false;
        } else if (form.value && same_word(args[at], "nx")) {
            form.only_if_absent = true;
        } else if (form.value &&
                   (same_word(args[at], "xx") || same_word(args[at], "get") || same_word(args[at], "keepttl"))) {
            form.is_special = true;
        } else if (form.value || args.size() != 3 || !same_word(args[at], "persist")) {
            return false;
        }
    }
    return true;
}

}  // namespace

std::optional<SetForm> SetForm::parse(const resp::Command& command, resp::Args args) {
    if (!command.accepts(args.size())) return std::nullopt;
    SetForm form;
    bool is_valid = true;
    if (command.name == "set") {
        form.value = args[2];
        is_valid = read_options(form, args, 3);
    } else if (command.name == "getex") {
        is_valid = read_options(form, args, 2);
    } else if (command.name == "setnx") {
        form.value = args[2];
        form.only_if_absent = true;
    } else if (const auto* const unit = find_unit(commands, command.name)) {
        if (command.name.ends_with("setex")) form.value = args[3];
        form.is_special = !form.value && args.size() > 3;
        is_valid = read_time(form, *unit, args, 2);
    } else {
        is_valid = false;
    }
    return is_valid ? std::optional(form) : std::nullopt;
}

std::string SetForm::with_ttl(const resp::Command& command, resp::Args args, Millis new_ttl) const {
    std::vector<std::string_view> words(args.begin(), args.end());
    const auto time = std::to_string(new_ttl.count());
    words[ttl_at] = time;
    if (const auto* const unit = find_unit(commands, command.name)) {
        words[0] = unit->in_milliseconds;
    } else {
        words[ttl_at - 1] = ttl_is_absolute ? "PXAT" : "PX";
    }
    return resp::command(words);
}

}  // namespace snowshed::proxy
