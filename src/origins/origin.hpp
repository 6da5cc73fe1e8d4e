// The databases and HTTP services that read-through rules load from. Everything here may be called from any thread.
#pragma once

#include <filesystem>
#include <memory>
#include <snowshed/options.hpp>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "core/rules/key_list.hpp"
#include "core/rules/key_pattern.hpp"
#include "core/rules/loader.hpp"
#include "core/rules/rule.hpp"
#include "origins/backend/source.hpp"

namespace snowshed::origins {

/// One origin's connections, which its loaders share and keep alive. They close with the last of them, whose
/// destructor cancels the running queries and waits for them to end.
class Origin {
public:
    Origin() = default;
    Origin(const Origin&) = delete;
    Origin& operator=(const Origin&) = delete;
    virtual ~Origin() = default;

    /// The URL without its secrets.
    [[nodiscard]] virtual std::string safe_url() const = 0;
    /// Does no IO. A fault names the rule's setting: `key`, `query`, `path`, `value` or `rows`.
    [[nodiscard]] virtual tl::expected<std::shared_ptr<Loader>, SettingFault> loader(const KeyPattern& pattern,
                                                                                     const Source& source) = 0;
    /// Tries to connect, and says what answered: "MariaDB 10.11.6, over TLS". Blocks for about the timeout at most.
    [[nodiscard]] virtual Expected<std::string> check() = 0;
    /// Tries a rule's query or path with a made-up key. Blocks for about the timeout at most.
    [[nodiscard]] virtual Expected<void> check(const KeyPattern& pattern, const Source& source) = 0;
    /// The keys of a query's rows: each placeholder is the column of its name, or else of its position. The query may
    /// run for ten minutes, and the list keeps the origin alive.
    [[nodiscard]] virtual KeyList list(const KeyPattern& pattern, const std::string& query) = 0;
    /// Keeps no idle connection from now on. What is under way, or is still asked for, is not disturbed.
    virtual void retire() = 0;
};

/// Takes `mysql://`, `mariadb://`, `postgres://`, `postgresql://`, `sqlite:PATH`, `http://` and `https://`. Does no
/// IO, so an error is a fault in the URL; its message holds no secret. Relative paths start at `base_folder`.
[[nodiscard]] Expected<std::shared_ptr<Origin>> open(std::string_view name, std::string_view url,
                                                     const OriginOptions& options,
                                                     const std::filesystem::path& base_folder = {});

}  // namespace snowshed::origins
