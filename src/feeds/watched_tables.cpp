#include "feeds/watched_tables.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::feeds {
namespace {

Table table_named(const std::string& text) {
    const auto dot = text.find('.');
    return dot == std::string::npos ? Table{"", text} : Table{text.substr(0, dot), text.substr(dot + 1)};
}

std::size_t placeholders_before_wildcard(const KeyPattern& pattern) {
    const auto head = KeyPattern::parse(pattern.text().substr(0, pattern.text().find('*')));
    return head ? head->placeholders().size() : 0;
}

}  // namespace

Target whole_rule(std::size_t index, const KeyPattern& pattern) {
    return {index, pattern.literals().size() > 1, pattern.prefix()};
}

std::vector<Target> whole_rules(std::span<const FedRule> rules) {
    std::vector<Target> targets;
    targets.reserve(rules.size());
    for (const auto& rule : rules) targets.push_back(whole_rule(rule.index, rule.pattern));
    return targets;
}

WatchedTables::WatchedTables(std::span<const FedRule> rules) {
    for (const auto& rule : rules) {
        for (const auto& watch : rule.watches) {
            auto table = std::ranges::find(tables_, watch.table, &Table::full_name);
            if (table == tables_.end()) table = tables_.insert(table, table_named(watch.table));
            uses_.resize(tables_.size());
            auto& use = uses_[static_cast<std::size_t>(table - tables_.begin())].emplace_back(Use{&rule, {}});
            const std::span placeholders(rule.pattern.placeholders());
            for (const auto& placeholder : placeholders.first(placeholders_before_wildcard(rule.pattern))) {
                const auto given = watch.columns.find(placeholder.name);
                const auto& name = given == watch.columns.end() ? placeholder.name : given->second;
                if (name == Watch::any_value) break;
                auto column = std::ranges::find(table->columns, name);
                if (column == table->columns.end()) column = table->columns.insert(column, name);
                use.columns.push_back(static_cast<std::size_t>(column - table->columns.begin()));
            }
        }
    }
}

void WatchedTables::add_targets(const Change& change, std::vector<Target>& targets) const {
    for (const auto& use : uses_.at(change.table)) {
        if (auto target = target_of(use, change)) targets.push_back(std::move(*target));
    }
}

std::optional<Target> WatchedTables::target_of(const Use& use, const Change& change) {
    const auto& pattern = use.rule->pattern;
    auto target = whole_rule(use.rule->index, pattern);
    for (std::size_t i = 0; i < use.columns.size(); ++i) {
        if (change.fields.empty()) return target;
        const auto& field = change.fields.at(use.columns[i]);
        if (field.state == Field::State::unknown) return target;
        if (field.text.empty()) return std::nullopt;  // No key can name such a row.
        // MySQL finds the text 007 under the integer 7.
        if (pattern.placeholders()[i].is_integer && !parse_integer(field.text)) return target;
        if (target.text.size() + field.text.size() > KeyPattern::longest_key) return std::nullopt;
        target.text += field.text + pattern.literals()[i + 1];
    }
    target.is_prefix = use.columns.size() + 1 < pattern.literals().size();
    return target;
}

}  // namespace snowshed::feeds
