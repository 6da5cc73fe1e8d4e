#include "feeds/source/mysql_statement.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::feeds::mysql {
namespace {

bool is_in_name(char letter) {
    return is_letter(letter) || is_digit(letter) || letter == '_' || letter == '$';
}

void drop_through(std::string_view& text, std::string_view end) {
    const auto at = text.find(end);
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + end.size());
}

/// Passes comments, but not those that begin with /*! or /*M!, which the server runs.
std::string_view take_word(std::string_view& text) {
    while (!text.empty() && !is_letter(text.front())) {
        if (text.starts_with("/*M!")) {
            text.remove_prefix(4);
        } else if (text.starts_with("/*") && !text.starts_with("/*!")) {
            text.remove_prefix(2);
            drop_through(text, "*/");
        } else if (text.starts_with("--") || text.starts_with('#')) {
            drop_through(text, "\n");
        } else {
            text.remove_prefix(1);
        }
    }
    const auto word =
        text.substr(0, static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_name) - text.begin()));
    text.remove_prefix(word.size());
    return word;
}

bool mentions(std::string_view text, std::string_view name) {
    // Any other name could be escaped, or in the client's character set.
    if (!std::ranges::all_of(name, [](char letter) { return is_in_name(letter) || letter == '-'; })) return true;
    for (std::size_t at = 0; at + name.size() <= text.size(); ++at) {
        const auto end = at + name.size();
        if ((at > 0 && is_in_name(text[at - 1])) || (end < text.size() && is_in_name(text[end]))) continue;
        if (same_word(text.substr(at, name.size()), name)) return true;
    }
    return false;
}

}  // namespace

Statement::Effect Statement::effect() const {
    auto rest = text_;
    const auto verb = take_word(rest);
    if (is_one_of(verb, {"BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA", "GRANT", "REVOKE", "FLUSH",
                         "ANALYZE", "OPTIMIZE"})) {
        return Effect::none;
    }
    if (same_word(verb, "SET") && is_one_of(take_word(rest), {"PASSWORD", "DEFAULT"})) return Effect::none;
    // MariaDB leaves a comment in place of an event that a reader does not know.
    if (verb.empty() && text_.starts_with('#')) return Effect::none;
    const bool defines = is_one_of(verb, {"CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "REPAIR"});
    return defines ? Effect::named_tables : Effect::any_table;
}

bool Statement::is_wrapped() const {
    auto rest = text_;
    return same_word(take_word(rest), "SET");
}

bool Statement::names(std::string_view schema, std::string_view table, std::string_view database) const {
    if (!same_word(schema, database) && !mentions(text_, schema)) return false;
    const bool is_about_schema = mentions(text_, schema) && (mentions(text_, "DATABASE") || mentions(text_, "SCHEMA"));
    return mentions(text_, table) || is_about_schema;
}

}  // namespace snowshed::feeds::mysql
