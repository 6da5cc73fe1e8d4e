#include "origins/sql/tokens.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace snowshed::origins::sql {
namespace {

using Kind = Token::Kind;
using Syntax = Dialect::Syntax;

constexpr auto unclosed = std::string_view::npos;

bool is_name_letter(char letter) {
    return is_letter(letter) || is_digit(letter) || letter == '_';
}

bool is_word_letter(char letter) {
    return is_name_letter(letter) || letter == '$' || static_cast<unsigned char>(letter) >= 0x80;
}

template <class Predicate>
std::size_t run_length(std::string_view text, std::size_t from, Predicate belongs) {
    while (from < text.size() && belongs(text[from])) ++from;
    return from;
}

std::size_t quoted_length(std::string_view text, std::size_t opening, bool backslashes) {
    const char quote = text[opening];
    for (auto at = opening + 1; at < text.size(); ++at) {
        if (text[at] == quote && (at + 1 == text.size() || text[at + 1] != quote)) return at + 1;
        if (text[at] == quote || (backslashes && text[at] == '\\')) ++at;
    }
    return unclosed;
}

std::size_t length_through(std::string_view text, std::string_view closing, std::size_t from) {
    const auto at = text.find(closing, from);
    return at == unclosed ? unclosed : at + closing.size();
}

/// 0 if the text does not begin with a comment.
std::size_t comment_length(std::string_view text, Syntax syntax) {
    const bool mysql = syntax == Syntax::mysql;
    const bool dashes =
        text.starts_with("--") && (!mysql || text.size() == 2 || is_one_of(text.substr(2, 1), {" ", "\t", "\r", "\n"}));
    if (dashes || (mysql && text.starts_with('#'))) return std::min(text.find('\n'), text.size());
    if (!text.starts_with("/*")) return 0;
    if (syntax != Syntax::postgres) return length_through(text, "*/", 2);
    int open = 0;
    for (std::size_t at = 0; at + 1 < text.size(); ++at) {
        const auto pair = text.substr(at, 2);
        if (pair != "/*" && pair != "*/") continue;
        open += pair == "/*" ? 1 : -1;
        if (open == 0) return at + 2;
        ++at;
    }
    return unclosed;
}

struct Lexeme {
    Kind kind;
    std::size_t length;
};

std::optional<Lexeme> read_quoted(std::string_view text, Syntax syntax) {
    const bool mysql = syntax == Syntax::mysql;
    const char first = text.front();
    if (first == '\'') return Lexeme{Kind::literal, quoted_length(text, 0, mysql)};
    // In MySQL it is a name only under ANSI_QUOTES, but taking a string for a name does no harm.
    if (first == '"') return Lexeme{Kind::quoted_name, quoted_length(text, 0, mysql)};
    if (syntax != Syntax::postgres) {
        if (first == '`') return Lexeme{Kind::quoted_name, quoted_length(text, 0, false)};
        if (first == '[' && !mysql) return Lexeme{Kind::quoted_name, length_through(text, "]", 1)};
        return std::nullopt;
    }
    if (same_word(text.substr(0, 2), "e'")) return Lexeme{Kind::literal, quoted_length(text, 1, true)};
    if (first != '$') return std::nullopt;
    const auto in_tag = [](char letter) { return is_word_letter(letter) && letter != '$'; };
    const auto tag = text.substr(0, run_length(text, 1, in_tag) + 1);
    if (tag.size() < 2 || !tag.ends_with('$') || is_digit(tag[1])) return std::nullopt;
    return Lexeme{Kind::literal, length_through(text, tag, tag.size())};
}

Lexeme read_token(std::string_view text, Syntax syntax, bool touches_operand) {
    if (const auto quoted = read_quoted(text, syntax)) return *quoted;
    const char first = text.front();
    const char second = text.size() > 1 ? text[1] : ' ';
    if (text.starts_with("::") || text.starts_with(":=")) return {Kind::symbol, 2};
    // The colon of a slice, a[low:high], is no placeholder.
    if (first == ':' && is_name_letter(second) && !touches_operand) {
        return {Kind::placeholder, run_length(text, 1, is_name_letter)};
    }
    const bool parameter = syntax == Syntax::postgres
                               ? first == '$' && is_digit(second)
                               : first == '?' || (syntax == Syntax::sqlite && (first == '$' || first == '@'));
    if (parameter) return {Kind::parameter, run_length(text, 1, is_name_letter)};
    if (is_word_letter(first)) {
        return {is_digit(first) ? Kind::literal : Kind::word, run_length(text, 1, is_word_letter)};
    }
    const auto compares = [](char letter) { return std::string_view("<>=!").find(letter) != std::string_view::npos; };
    return {Kind::symbol, compares(first) ? run_length(text, 1, compares) : 1};
}

}  // namespace

Expected<std::vector<Token>> tokenize(std::string_view query, Syntax syntax) {
    if (query.find('\0') != std::string_view::npos) return fail(Fault::input, "it holds a zero byte");
    std::vector<Token> tokens;
    int depth = 0;
    int brackets = 0;
    for (std::size_t at = 0; at < query.size();) {
        const auto rest = query.substr(at);
        const auto skipped = static_cast<unsigned char>(rest.front()) <= ' ' ? 1 : comment_length(rest, syntax);
        if (skipped == unclosed) return fail(Fault::input, "a comment is not closed");
        at += skipped;
        if (skipped > 0) continue;

        const auto [kind, length] = read_token(rest, syntax, brackets > 0 && is_word_letter(query[at - 1]));
        if (length == unclosed) return fail(Fault::input, "a quote is not closed");
        const auto text = rest.substr(0, length);
        if (text == ")") --depth;
        if (depth < 0) break;
        tokens.push_back({kind, text, depth});
        if (text == "(") ++depth;
        if (text == "[" || text == "]") brackets += text == "[" ? 1 : -1;
        at += length;
    }
    if (depth != 0) return fail(Fault::input, "a parenthesis has no partner");
    return tokens;
}

}  // namespace snowshed::origins::sql
