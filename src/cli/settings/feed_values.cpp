#include "cli/settings/feed_values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/settings/value_types.hpp"
#include "feeds/queues/kafka.hpp"

namespace snowshed::cli::types {
namespace {

using Kind = Entry::Kind;

template <class Item>
Expected<std::vector<Item>> read_each(const Value& value, Expected<Item> (*read)(const Value&)) {
    const auto values = value.kind == Kind::array ? std::span(value.children) : std::span(&value, 1);
    if (values.empty()) return fail(Fault::input, "is empty: give it a value or leave it out");
    std::vector<Item> items;
    for (const auto& each : values) {
        auto item = read(each);
        if (!item) return fail(item.error());
        items.push_back(std::move(*item));
    }
    return items;
}

Expected<std::string> read_text(const Value& value) {
    return value.quoted ? Text::read(value) : fail(Fault::input, "takes text in quotes, or a list of such");
}

Expected<feeds::Watch> read_watch(const Value& value) {
    feeds::Watch watch{value.quoted ? value.text : ""};
    for (const auto& child : value.kind == Kind::table ? value.children : std::vector<Value>{}) {
        if (!child.quoted || child.text.empty()) return fail(Fault::input, "{} needs a name in quotes", child.name);
        (child.name == "table" ? watch.table : watch.columns[child.name]) = child.text;
    }
    if (watch.table.empty()) {
        return fail(Fault::input,
                    "needs a table: write \"products\", or {{ table = \"products\", id = \"product_id\" }}");
    }
    if (watch.table.starts_with('.') || watch.table.ends_with('.') || std::ranges::count(watch.table, '.') > 1 ||
        printable(watch.table) != watch.table) {
        return fail(Fault::input, "\"{}\" is neither TABLE nor SCHEMA.TABLE", watch.table);
    }
    return watch;
}

/// TOML reads a dotted name without quotes as tables within tables.
void flatten(const Value& value, const std::string& name, std::map<std::string, std::string>& properties) {
    if (value.kind != Kind::table) properties[name] = value.text;
    if (value.kind != Kind::table) return;
    for (const auto& child : value.children)
        flatten(child, name.empty() ? child.name : name + "." + child.name, properties);
}

}  // namespace

Expected<std::vector<std::string>> Texts::read(const Value& value) {
    return read_each(value, read_text);
}

std::string Texts::show(const std::vector<std::string>& texts) {
    return fmt::format("{}", fmt::join(texts, ", "));
}

Expected<std::vector<feeds::Watch>> Watches::read(const Value& value) {
    return read_each(value, read_watch);
}

std::string Watches::show(const std::vector<feeds::Watch>& watches) {
    std::vector<std::string> shown;
    for (const auto& watch : watches) {
        shown.push_back(watch.table);
        for (const auto& [placeholder, column] : watch.columns)
            shown.back() += fmt::format(" {}={}", placeholder, column);
    }
    return Texts::show(shown);
}

Expected<std::map<std::string, std::string>> Properties::read(const Value& value) {
    if (value.kind != Kind::table) return fail(Fault::input, "is a table: {{ \"security.protocol\" = \"ssl\" }}");
    std::map<std::string, std::string> properties;
    flatten(value, "", properties);
    return feeds::check_kafka_properties(properties).map([&] { return properties; });
}

std::string Properties::show(const std::map<std::string, std::string>& properties) {
    std::vector<std::string> names;
    names.reserve(properties.size());
    for (const auto& [name, value] : properties) names.push_back(name);
    return names.empty() ? "" : Texts::show(names) + " (values hidden)";
}

}  // namespace snowshed::cli::types
