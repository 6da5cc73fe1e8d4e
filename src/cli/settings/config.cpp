#include "cli/settings/config.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "base/text.hpp"
#include "cli/settings/consistency.hpp"
#include "cli/settings/setting_table.hpp"
#include "wording/spelling.hpp"

namespace snowshed::cli {
namespace {

constexpr std::size_t largest_file = std::size_t{4} << 20U;

using Kind = Entry::Kind;

template <class Part>
const Setting<Part>* find_setting(std::string_view name) {
    const auto& table = settings_of<Part>();
    const auto found = std::ranges::find(table, name, &Setting<Part>::name);
    return found == table.end() ? nullptr : &*found;
}

template <class Part>
std::string why_unknown(std::string_view name) {
    if (find_setting<Config>(name) != nullptr) return "belongs at the top of the file, above the first [section]";
    if (find_setting<OriginConfig>(name) != nullptr) return "belongs under [origin.NAME]";
    if (find_setting<RuleConfig>(name) != nullptr) return "belongs under [[rule]]";
    // At the top, [[rules]] is a slip for [[rule]] and no stray setting of a feed.
    const bool is_plural = std::is_same_v<Part, Config> && name == "rules";
    if (find_setting<FeedConfig>(name) != nullptr && !is_plural) return "belongs under [feed.NAME]";
    std::vector<std::string_view> names;
    for (const auto& setting : settings_of<Part>()) names.push_back(setting.name);
    if (std::is_same_v<Part, Config>) names.insert(names.end(), {"origin", "rule", "feed"});
    const auto nearest = suggestion(name, names);
    return "unknown setting" + (nearest.empty() ? "; `snowshed settings` lists them all" : nearest);
}

std::string meaning_of(const Value& value) {
    auto meaning = fmt::format("{}:{}(", value.text.size(), value.text);
    for (const auto& child : value.children) meaning += fmt::format("{}={}", child.name, meaning_of(child));
    return meaning + ")";
}

/// Takes each setting by itself. How they fit together is left to `settle`.
class Reader {
public:
    Reader(Config& config, const Environment& environment, Faults& faults)
        : config_(config), environment_(environment), faults_(faults) {}

    void read_file(const Entry& root) {
        for (const auto& entry : root.children) {
            if (entry.name == "origin") {
                read_origins(entry);
            } else if (entry.name == "rule") {
                read_rules(entry);
            } else if (entry.name == "feed") {
                read_feeds(entry);
            } else {
                read_setting(config_, entry);
            }
        }
    }

private:
    void read_origins(const Entry& origins) {
        if (!holds_tables(origins, Kind::table, "each origin needs a name: begin it with [origin.NAME]")) return;
        for (const auto& table : origins.children) read_section(config_.origins, table).name = table.name;
    }

    void read_rules(const Entry& rules) {
        if (!holds_tables(rules, Kind::array, "begin each rule with [[rule]], in double brackets")) return;
        for (const auto& table : rules.children) read_section(config_.rules, table);
    }

    void read_feeds(const Entry& feeds) {
        if (!holds_tables(feeds, Kind::table, "each feed needs a name: begin it with [feed.NAME]")) return;
        for (const auto& table : feeds.children) read_section(config_.feeds, table).name = table.name;
    }

    bool holds_tables(const Entry& entry, Kind kind, const char* otherwise) {
        const auto is_table = [](const Entry& child) { return child.kind == Kind::table; };
        if (entry.kind == kind && std::ranges::all_of(entry.children, is_table)) return true;
        faults_.push_back({entry.line, entry.name, otherwise});
        return false;
    }

    template <class Part>
    Part& read_section(std::vector<Part>& parts, const Entry& table) {
        auto& part = parts.emplace_back();
        part.line = table.line;
        for (const auto& entry : table.children) read_setting(part, entry);
        return part;
    }

    template <class Part>
    void read_setting(Part& part, const Entry& entry) {
        const auto* const setting = find_setting<Part>(entry.name);
        if (setting == nullptr) return faults_.push_back({entry.line, entry.name, why_unknown<Part>(entry.name)});
        const auto& binding = setting->binding;
        const auto value = value_of(entry, binding.is_url, binding.is_compound);
        const auto read = value.and_then([&](const Value& given) { return binding.read(part, given); });
        part.given[entry.name] = {.line = entry.line,
                                  .text = entry.text,
                                  .readable = read.has_value(),
                                  .meaning = value.map(meaning_of).value_or("")};
        if (!read) faults_.push_back({entry.line, entry.name, read.error().message});
    }

    Expected<Value> value_of(const Entry& entry, bool is_url, bool is_compound) const {
        if (entry.kind == Kind::date) return fail(Fault::input, "takes no date or time of day");
        if (!is_compound && (entry.kind == Kind::table || entry.kind == Kind::array)) {
            return fail(Fault::input, "takes one value, not a list or a table: write {} = \"...\"", entry.name);
        }
        auto text = is_url ? environment_.expand_url(entry.text) : environment_.expand(entry.text);
        if (!text) return fail(text.error());
        Value value{std::move(*text), entry.kind == Kind::text, config_.folder(), entry.kind, entry.name};
        for (const auto& child : entry.children) {
            auto inner = value_of(child, is_url, is_compound);
            if (!inner) return inner;
            value.children.push_back(std::move(*inner));
        }
        return value;
    }

    Config& config_;
    const Environment& environment_;
    Faults& faults_;
};

Expected<std::string> read_text(const std::filesystem::path& file) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"), std::fclose);
    std::string text;
    std::array<char, 16384> piece;
    for (auto size = piece.size(); stream && size == piece.size() && text.size() <= largest_file;) {
        size = std::fread(piece.data(), 1, piece.size(), stream.get());
        text.append(piece.data(), size);
    }
    if (!stream || std::ferror(stream.get()) != 0)
        return fail(Fault::input, "cannot read it: {}", system_message(errno));
    if (text.size() > largest_file) return fail(Fault::input, "a settings file may have at most 4 MiB");
    return text;
}

}  // namespace

Remark Section::remark(std::string_view setting, std::string message) const {
    const auto found = given.find(setting);
    return {found == given.end() ? line : found->second.line, std::string(setting), std::move(message)};
}

OriginOptions Config::origin_options(const RuleConfig& rule) const {
    return rule.settings.origin ? origins.at(*rule.settings.origin).options : OriginOptions{};
}

tl::expected<Config, Faults> parse_config(std::string_view text, const std::filesystem::path& file,
                                          const Environment& environment) {
    const auto root = parse_document(text);
    if (!root) return tl::unexpected(Faults{root.error()});
    Config config;
    config.file = file;
    Faults faults;
    Reader(config, environment, faults).read_file(*root);
    settle(config, environment, faults);
    if (faults.empty()) return config;
    std::ranges::sort(faults, {}, [](const Remark& fault) { return std::tie(fault.line, fault.setting); });
    return tl::unexpected(std::move(faults));
}

tl::expected<Config, Faults> read_config(const std::filesystem::path& file) {
    const auto text = read_text(file);
    if (!text) return tl::unexpected(Faults{{.message = text.error().message}});
    return parse_config(*text, file, Environment::of_this_process());
}

Expected<AdminAccess> load_admin_access(const std::filesystem::path& file) {
    const auto refuse = [&](const Remark& fault) { return fail(Fault::input, "{}", to_string(fault, file)); };
    const auto text = read_text(file);
    if (!text) return refuse({.message = text.error().message});
    auto root = parse_document(*text);
    if (!root) return refuse(root.error());
    std::erase_if(root->children, [](const Entry& entry) { return entry.name != "admin" && entry.name != "token"; });
    Config config;
    config.file = file;
    Faults faults;
    Reader(config, Environment::of_this_process(), faults).read_file(*root);
    std::string why_no_token = "the file sets none";
    for (const auto& fault : faults) {
        if (fault.setting != "token") return refuse(fault);
        why_no_token = to_string(fault, file);
    }
    if (!config.admin) return refuse(config.remark("admin", "is off, so the daemon takes no commands"));
    if (printable(config.token) != config.token) return refuse(config.remark("token", "holds a control character"));
    return AdminAccess{*config.admin, config.token, why_no_token};
}

std::optional<Config> load_config(const std::filesystem::path& file) {
    auto config = read_config(file);
    if (config) return std::move(*config);
    for (const auto& fault : config.error()) fmt::print(stderr, "{}\n", to_string(fault, file));
    return std::nullopt;
}

std::string to_string(const Remark& remark, const std::filesystem::path& file) {
    const auto line = remark.line == 0 ? "" : fmt::format(":{}", remark.line);
    const auto setting = remark.setting.empty() ? "" : remark.setting + ": ";
    return printable(fmt::format("{}{}: {}{}", file.string(), line, setting, remark.message));
}

}  // namespace snowshed::cli
