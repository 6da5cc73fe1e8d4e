#include "cli/settings/document.hpp"

#include <toml++/toml.h>

#include <algorithm>

namespace snowshed::cli {
namespace {

Entry to_entry(std::string_view name, const toml::node& node) {
    Entry entry{.name = std::string(name), .line = node.source().begin.line};
    if (const auto* table = node.as_table()) {
        for (const auto& [key, child] : *table) entry.children.push_back(to_entry(key.str(), child));
        std::ranges::sort(entry.children, {}, &Entry::line);
    } else if (const auto* array = node.as_array()) {
        entry.kind = Entry::Kind::array;
        for (const auto& child : *array) entry.children.push_back(to_entry(name, child));
    } else if (const auto* text = node.as_string()) {
        entry.kind = Entry::Kind::text;
        entry.text = text->get();
    } else if (const auto* flag = node.as_boolean()) {
        entry.kind = Entry::Kind::boolean;
        entry.text = flag->get() ? "true" : "false";
    } else if (node.is_number()) {
        entry.kind = Entry::Kind::number;
        entry.text = node.is_integer() ? fmt::format("{}", node.as_integer()->get())
                                       : fmt::format("{}", node.as_floating_point()->get());
    } else {
        entry.kind = Entry::Kind::date;
    }
    return entry;
}

std::string_view line_of(std::string_view text, unsigned number) {
    for (; number > 1 && text.find('\n') != std::string_view::npos; --number) text.remove_prefix(text.find('\n') + 1);
    return text.substr(0, text.find('\n'));
}

std::string_view after_spaces(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

/// The parser's words, less whatever they quote from a value.
std::string without_values(std::string_view description) {
    if (const auto colon = description.find(": "); description.starts_with("Error while parsing")) {
        description.remove_prefix(colon + 2);
    }
    if (description.starts_with("cannot ")) return std::string(description);  // these quote only a name
    if (description.starts_with("expected ")) return std::string(description.substr(0, description.find(", saw")));
    const auto open = description.find('\'');
    if (open == std::string_view::npos) return std::string(description);
    return fmt::format("{}...{}", description.substr(0, open), description.substr(description.rfind('\'') + 1));
}

Remark describe(const toml::parse_error& error, std::string_view text) {
    const auto place = error.source().begin;
    Remark remark{
        .line = place.line,
        .message = fmt::format("not valid TOML at column {}: {}", place.column, without_values(error.description()))};
    if (text.find('\0') != std::string_view::npos || remark.message.find("utf-8") != std::string::npos) {
        remark.message = "not valid TOML: save the file as UTF-8";
        return remark;
    }
    const auto line = after_spaces(line_of(text, place.line));
    const auto name = line.substr(0, line.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
    const auto rest = after_spaces(line.substr(name.size()));
    const auto value = after_spaces(rest.substr(std::min<std::size_t>(1, rest.size())));
    if (name.empty() || !rest.starts_with('=') || value.empty()) return remark;
    remark.setting = name;
    if (!value.starts_with('"') && !value.starts_with('\'') &&
        error.description().find("redefine") == std::string_view::npos) {
        remark.message += "; text and amounts with a unit go in plain double quotes";
    } else if (remark.message.find("escape sequence") != std::string::npos) {
        remark.message += "; text with a backslash goes in single quotes";
    }
    return remark;
}

}  // namespace

tl::expected<Entry, Remark> parse_document(std::string_view text) {
    try {
        return to_entry("", toml::parse(text));
    } catch (const toml::parse_error& error) {
        return tl::unexpected(describe(error, text));
    }
}

}  // namespace snowshed::cli
