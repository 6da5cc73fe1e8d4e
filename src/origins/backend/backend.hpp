// What a kind of origin provides. Its calls block, and come from many threads at once; origin.cpp gives them their
// threads and deadlines.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/rules/key_list.hpp"
#include "core/rules/rule.hpp"
#include "origins/backend/source.hpp"
#include "origins/backend/wait.hpp"

namespace snowshed::origins {

inline constexpr std::size_t largest_value = std::size_t{16} << 20U;

[[nodiscard]] inline Loaded bad_key(std::string why) {
    return {Loaded::State::failed, std::move(why)};
}

[[nodiscard]] inline Loaded too_large() {
    return bad_key(fmt::format("the value is larger than {} MiB", largest_value >> 20U));
}

/// One rule's way to its values. It must not outlive its backend.
class Fetcher {
public:
    virtual ~Fetcher() = default;

    [[nodiscard]] virtual std::size_t batch_limit() const = 0;
    [[nodiscard]] virtual LoadResult fetch(std::span<const std::string> keys, Wait& wait) = 0;
    /// Fetches a made-up key.
    [[nodiscard]] virtual Expected<void> check(Wait& wait) = 0;
};

template <class T>
using OrSettingFault = tl::expected<T, SettingFault>;

template <class... Args>
[[nodiscard]] tl::unexpected<SettingFault> bad_setting(std::string setting, fmt::format_string<Args...> format,
                                                       Args&&... args) {
    return tl::unexpected<SettingFault>({std::move(setting), fmt::format(format, std::forward<Args>(args)...)});
}

class Backend {
public:
    virtual ~Backend() = default;

    [[nodiscard]] virtual OrSettingFault<std::unique_ptr<Fetcher>> fetcher(const KeyPattern& pattern,
                                                                           const Source& source) = 0;
    /// Connects, and says what answered.
    [[nodiscard]] virtual Expected<std::string> check(Wait& wait) = 0;
    /// See Origin::retire.
    virtual void retire() = 0;
    /// Runs a query for ids, and hands over the key of each row.
    [[nodiscard]] virtual Expected<void> list(const KeyPattern& /*pattern*/, const std::string& /*query*/,
                                              const TakeKey& /*take*/, Wait& /*wait*/) {
        return fail(Fault::input, "an HTTP origin takes no query");
    }
};

}  // namespace snowshed::origins
