// Every setting of the file, declared once. Reading, the print-out of `check` and docs/settings.md derive from this.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/settings/config.hpp"

namespace snowshed::cli {

/// A setting's value on its way in, with variables replaced.
struct Value {
    std::string text;
    bool quoted = false;
    std::filesystem::path folder;
    /// The rest is for a setting that `is_compound`.
    Entry::Kind kind = Entry::Kind::text;
    std::string name{};
    std::vector<Value> children{};
};

enum class Applies { always, read_through, drop_in };

template <class Part>
struct Setting {
    /// How the text becomes a member of the part, and back. Showing gives no secret, and nothing for what is not set.
    struct Binding {
        std::function<Expected<void>(Part&, const Value&)> read;
        std::function<std::string(const Part&)> show;
        bool is_url = false;
        /// It may be a list or a table.
        bool is_compound = false;
    };

    std::string_view name;
    Binding binding;
    std::string_view help;
    /// For the reference page, where the default is not simply what an empty part shows.
    std::string_view default_in_words{};
    Applies applies = Applies::always;
};

/// For `Config`, `OriginConfig`, `RuleConfig` and `FeedConfig`.
template <class Part>
[[nodiscard]] const std::vector<Setting<Part>>& settings_of();

template <>
const std::vector<Setting<Config>>& settings_of();
template <>
const std::vector<Setting<OriginConfig>>& settings_of();
template <>
const std::vector<Setting<RuleConfig>>& settings_of();
template <>
const std::vector<Setting<FeedConfig>>& settings_of();

[[nodiscard]] inline bool applies_to(Applies applies, const RuleConfig& rule) {
    return applies == Applies::always || (applies == Applies::read_through) == rule.is_read_through();
}

}  // namespace snowshed::cli
