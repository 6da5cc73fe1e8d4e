#include "origins/sql/query.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"
#include "core/rules/loader.hpp"
#include "origins/sql/tokens.hpp"

namespace snowshed::origins::sql {
namespace {

using Kind = Token::Kind;
using Words = std::initializer_list<std::string_view>;
using Placeholders = std::vector<KeyPattern::Placeholder>;

/// `a IN (:a) AND b IN (:b)` may find every pairing, so such batches stay small.
constexpr std::size_t paired_batch_limit = 8;

/// Tokens by position, with nothing on either side of them.
struct Tokens {
    std::vector<Token> all;

    [[nodiscard]] int size() const { return static_cast<int>(all.size()); }
    [[nodiscard]] Token operator[](int at) const { return at >= 0 && at < size() ? all[at] : Token{Kind::symbol, ""}; }
    [[nodiscard]] bool is(int at, Words words) const { return is_one_of((*this)[at].text, words); }
    [[nodiscard]] bool is_name(int at) const {
        return (*this)[at].kind == Kind::word || (*this)[at].kind == Kind::quoted_name;
    }
    [[nodiscard]] bool is_list(int at) const {
        return is(at - 2, {"in"}) && is(at - 1, {"("}) && is(at + 1, {")"}) && !is(at - 3, {"not"});
    }
    [[nodiscard]] std::string_view text(int first, int last) const {
        return {all[first].text.begin(), all[last].text.end()};
    }
};

std::size_t position_of(const Token& token, const Placeholders& placeholders) {
    const auto found = std::ranges::find(placeholders, token.text.substr(1), &KeyPattern::Placeholder::name);
    return static_cast<std::size_t>(found - placeholders.begin());
}

Expected<void> find_fault(const Tokens& tokens, const Placeholders& placeholders) {
    if (!tokens.is(0, {"select", "with", "values", "call", "("})) return fail(Fault::input, "it must be a SELECT");
    std::vector<bool> used(placeholders.size());
    for (const auto& token : tokens.all) {
        if (token.text == ";") return fail(Fault::input, "it must be one statement");
        if (token.kind == Kind::parameter) {
            return fail(Fault::input, "write :name, after a {{name}} in the key, in place of {}", token.text);
        }
        if (token.kind != Kind::placeholder) continue;
        const auto position = position_of(token, placeholders);
        if (position == used.size()) {
            return fail(Fault::input, "it uses {}, but the key has no {{{}}}", token.text, token.text.substr(1));
        }
        used[position] = true;
    }
    if (const auto unused = std::ranges::find(used, false); unused != used.end()) {
        return fail(Fault::input, "it does not use :{0}, so every {{{0}}} would get the same value",
                    placeholders[static_cast<std::size_t>(unused - used.begin())].name);
    }
    return {};
}

/// Whether a SELECT around this token would let one key's rows depend on the other keys of its batch.
bool mixes_keys(const Tokens& tokens, int list) {
    bool aggregates = false;
    bool groups = false;
    for (const int step : {-1, 1}) {
        int around = tokens[list].depth;
        for (int at = list; at >= 0 && at < tokens.size(); at += step) {
            around = std::min(around, tokens[at].depth);
            if (tokens[at].depth > around) continue;
            if (tokens.is(at, {"limit", "offset", "fetch", "over"})) return true;
            if (tokens.is(at, {"on"}) && tokens.is(at - 1, {"distinct"})) return true;
            groups = groups || tokens.is(at, {"group"});
            aggregates = aggregates || (tokens.is(at + 1, {"("}) &&
                                        tokens.is(at, {"count", "sum", "avg", "min", "max", "total", "group_concat",
                                                       "json_arrayagg", "json_objectagg", "json_group_array"}));
        }
    }
    return aggregates && !groups;
}

bool can_batch(const Tokens& tokens, const Placeholders& placeholders, bool all_rows) {
    // A batch sorts rows by their spelling, and so would split a list that the database holds to be one key's.
    if (all_rows && !std::ranges::all_of(placeholders, &KeyPattern::Placeholder::is_integer)) return false;
    for (int at = 0; at < tokens.size(); ++at) {
        if (tokens[at].kind == Kind::placeholder && (!tokens.is_list(at) || mixes_keys(tokens, at))) return false;
    }
    return !placeholders.empty();
}

struct Span {
    int first;
    int last;
};

/// A placeholder with the casts, collation and parentheses around it.
Span operand_around(const Tokens& tokens, int placeholder) {
    Span span{placeholder, placeholder};
    while (true) {
        if (tokens.is(span.last + 1, {"::", "collate"}) && tokens[span.last + 2].kind != Kind::symbol) {
            span.last += 2;
        } else if (tokens.is(span.first - 1, {"("}) && tokens.is(span.last + 1, {")"}) &&
                   (!tokens.is_name(span.first - 2) || tokens.is(span.first - 2, {"in"}))) {
            span = {span.first - 1, span.last + 1};
        } else if (tokens.is(span.first - 2, {"cast"}) && tokens.is(span.last + 1, {"as"})) {
            span.first -= 2;
            while (tokens[span.last].depth > tokens[span.first].depth) ++span.last;
        } else {
            return span;
        }
    }
}

struct Comparison {
    Span whole;
    Span column;
};

/// The `column = :name` that this placeholder stands in, either way round, if it is a whole condition.
std::optional<Comparison> comparison_around(const Tokens& tokens, int placeholder) {
    const auto operand = operand_around(tokens, placeholder);
    const auto equals = [&](int at) { return tokens.is(at, {"=", "==", "<=>", "is"}); };
    Comparison found{operand, {}};
    if (equals(operand.first - 1) || tokens.is(operand.first - 1, {"in"})) {
        int last = operand.first - 2;
        if (tokens.is(last - 1, {"collate"})) last -= 2;
        found.column = {last, last};
        while (tokens.is(found.column.first - 1, {"."})) found.column.first -= 2;
        found.whole.first = found.column.first;
    } else if (equals(operand.last + 1)) {
        found.column = {operand.last + 2, operand.last + 2};
        while (tokens.is(found.column.last + 1, {"."})) found.column.last += 2;
        found.whole.last = found.column.last + (tokens.is(found.column.last + 1, {"collate"}) ? 2 : 0);
    } else {
        return std::nullopt;
    }
    const int after = found.whole.last + 1;
    const bool begins = tokens.is(found.whole.first - 1, {"where", "and", "or", "on", "having", "when", "("});
    const bool ends = tokens[after].kind == Kind::word ? !tokens.is(after, {"is", "like", "in", "between", "at"})
                                                       : tokens.is(after, {"", ")", ","});
    const bool is_column = tokens.is_name(found.column.first) && tokens.is_name(found.column.last) &&
                           !tokens.is(found.column.last, {"null", "not", "distinct"});
    if (!begins || !ends || !is_column || found.whole.last >= tokens.size()) return std::nullopt;
    return found;
}

std::string reporting_loose_matches(std::string_view query, const Tokens& tokens, const Placeholders& placeholders,
                                    const Dialect& dialect) {
    std::string text;
    const char* copied = query.begin();
    for (int at = 0; at < tokens.size(); ++at) {
        if (tokens[at].kind != Kind::placeholder) continue;
        // An integer has one spelling in a key, so there is no other for its invalidation to use.
        if (placeholders[position_of(tokens[at], placeholders)].is_integer) continue;
        const auto comparison = comparison_around(tokens, at);
        if (!comparison) continue;
        const auto whole = tokens.text(comparison->whole.first, comparison->whole.last);
        if (whole.begin() < copied) continue;  // It stands where the one before should have a type.
        const auto column = tokens.text(comparison->column.first, comparison->column.last);
        text.append(copied, whole.begin());
        text += fmt::format("({0} AND CASE WHEN {0} AND {1} THEN {2} ELSE TRUE END)", whole,
                            fmt::format(fmt::runtime(dialect.spelled_otherwise), column, tokens[at].text),
                            fmt::format(fmt::runtime(dialect.report_loose_match), column));
        copied = whole.end();
    }
    return text.append(copied, query.end());
}

Statement render(std::string_view query, const Tokens& tokens, const Placeholders& placeholders, Dialect::Syntax syntax,
                 std::size_t keys) {
    Statement statement{.keys = keys};
    const char* copied = query.begin();
    for (const auto& token : tokens.all) {
        if (token.kind != Kind::placeholder) continue;
        statement.text.append(copied, token.text.begin());
        for (std::size_t key = 0; key < keys; ++key) {
            statement.slots.push_back({key, position_of(token, placeholders)});
            statement.text += key > 0 ? "," : "";
            statement.text += syntax == Dialect::Syntax::postgres ? fmt::format(" ${}", statement.slots.size()) : "?";
        }
        copied = token.text.end();
    }
    statement.text.append(copied, query.end());
    return statement;
}

}  // namespace

Expected<Query> Query::parse(std::string_view text, const KeyPattern& pattern, bool all_rows, const Dialect& dialect) {
    auto split = tokenize(text, dialect.syntax);
    if (!split) return fail(split.error());
    Tokens tokens{std::move(*split)};
    for (; tokens.is(tokens.size() - 1, {";"}); tokens.all.pop_back()) {
        text = {text.begin(), tokens.all.back().text.begin()};
    }
    const auto& placeholders = pattern.placeholders();
    if (const auto sound = find_fault(tokens, placeholders); !sound) return fail(sound.error());

    Query query;
    if (!can_batch(tokens, placeholders, all_rows)) {
        const auto reporting = reporting_loose_matches(text, tokens, placeholders, dialect);
        // Repeating a part of a malformed query can change how the rest of it reads.
        const Tokens rewritten{tokenize(reporting, dialect.syntax).value_or(std::vector<Token>())};
        if (!find_fault(rewritten, placeholders)) return fail(Fault::input, "a cast or a collation is malformed");
        query.statements_.push_back(render(reporting, rewritten, placeholders, dialect.syntax, 1));
        return query;
    }
    for (const std::size_t keys : {std::size_t{1}, paired_batch_limit, std::size_t{32}, usual_batch_limit}) {
        if (placeholders.size() > 1 && keys > paired_batch_limit) break;
        query.statements_.push_back(render(text, tokens, placeholders, dialect.syntax, keys));
    }
    return query;
}

const Statement& Query::statement_for(std::size_t keys) const {
    return *std::ranges::lower_bound(statements_, keys, {}, &Statement::keys);
}

}  // namespace snowshed::origins::sql
