#include "cli/settings/reference.hpp"

#include "base/text.hpp"
#include "cli/settings/setting_table.hpp"

namespace snowshed::cli {
namespace {

constexpr auto page = R"page(# Settings

<!-- Made by `snowshed settings > docs/settings.md` from src/cli/settings/setting_table.cpp and src/cli/settings/reference.cpp. -->

`snowshed serve` and `snowshed check` read one TOML file. These three lines are a working drop-in:

```toml
redis = "redis://127.0.0.1:6379"
[[rule]]
key = "page:*"
```

This is a read-through rule, whose values the daemon loads itself:

```toml
redis = "redis://127.0.0.1:6379"

[origin.shop]
url = "mysql://app:${{DB_PASSWORD}}@127.0.0.1:3306/shop"
max_concurrency = 32
max_rate = 5000

[[rule]]
key = "product:{{id:int}}"
origin = "shop"
query = "SELECT id, name FROM products WHERE id IN (:id)"
ttl = "30m..40m"
stale_if_error = "2h"
```

Unknown settings are refused, and so are settings that make no sense together, such as `ttl` on a drop-in rule or a
rule whose keys an earlier rule takes. Every fault is reported at once, with its line.

## Top of the file

{}
## `[origin.NAME]`

{}
## `[[rule]]`

The first rule that matches a key wins. A rule with a `query` or a `path` is read-through; one with neither is drop-in.

{}
## `[feed.NAME]`

{}
## Values

| Kind | Spelling |
|---|---|
| Duration | `"500ms"`, `"1.5s"`, `"5m"`, `"1h30m"`, `"7d"`, `"10 minutes"`. Only `0` needs no unit. |
| Size | `"256MiB"`, `"256mb"`, `"1.5G"`. Every unit is a power of 1024. |
| Percentage | `"10%"`, or a fraction below one: `0.1`. |
| Path | Relative to the settings file, also inside a URL. |
| Variable | `${{NAME}}` or `${{NAME:-default}}`, in any quoted value; `$${{` is a plain `${{`. A variable that is not set and has no default is a fault. |

A variable that stands for the user, the password or a parameter's value in a URL is percent-encoded for you, so it
holds the password as it is, `@` and `/` included. A variable that holds a whole URL, and a password written in the
file, must be encoded already: `%40` for `@`.
)page";

template <class Part>
std::string table_of() {
    std::string table = "| Setting | Default | Meaning |\n|---|---|---|\n";
    for (const auto& setting : settings_of<Part>()) {
        std::string initial(setting.default_in_words);
        if (const auto shown = setting.binding.show(Part()); initial.empty()) {
            initial = shown.empty() ? "none" : fmt::format("`{}`", shown);
        }
        const auto* const only = setting.applies == Applies::read_through ? "Read-through only. "
                                 : setting.applies == Applies::drop_in    ? "Drop-in only. "
                                                                          : "";
        table += fmt::format("| `{}` | {} | {}{} |\n", setting.name, initial, only, setting.help);
    }
    return table;
}

/// A query that spans lines is shown on one.
std::string on_one_line(std::string_view text) {
    std::string line;
    for (const char letter : text) {
        const bool blank = letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
        if (!blank || !(line.empty() || line.ends_with(' '))) line += blank ? ' ' : letter;
    }
    return printable(line.ends_with(' ') ? line.substr(0, line.size() - 1) : line);
}

template <class Part>
std::string lines_of(const Part& part, const std::function<bool(const Setting<Part>&)>& applies = {}) {
    std::string lines;
    for (const auto& setting : settings_of<Part>()) {
        const auto shown = setting.binding.show(part);
        if ((shown.empty() && !part.has(setting.name)) || (applies && !applies(setting))) continue;
        lines += fmt::format("  {:<20} {}{}\n", setting.name, on_one_line(shown),
                             part.has(setting.name) ? "" : " (default)");
    }
    return lines;
}

}  // namespace

std::string reference_page() {
    return fmt::format(page, table_of<Config>(), table_of<OriginConfig>(), table_of<RuleConfig>(),
                       table_of<FeedConfig>());
}

std::string settings_in_force(const Config& config) {
    return lines_of(config);
}

std::string settings_in_force(const OriginConfig& origin) {
    return lines_of<OriginConfig>(origin, [&](const Setting<OriginConfig>& setting) {
        return setting.name != "repeat_after" || origin.is_watched;
    });
}

std::string settings_in_force(const FeedConfig& feed) {
    return lines_of(feed);
}

std::string settings_in_force(const Config& config, RuleConfig rule) {
    rule.settings.options.max_wait = Rule(rule.settings, 0, config.origin_options(rule)).max_wait;
    return lines_of<RuleConfig>(rule, [&](const Setting<RuleConfig>& setting) {
        const bool idle = (setting.name == "jitter" && rule.settings.options.ttl.shortest) ||
                          (setting.name == "rows" && rule.has("path")) ||
                          (setting.name == "priority" && !rule.has("origin"));
        return applies_to(setting.applies, rule) && !idle;
    });
}

}  // namespace snowshed::cli
