#include <algorithm>
#include <boost/json/parse.hpp>

#include "base/utf8.hpp"
#include "fuzz/text/parsers.hpp"
#include "origins/drivers/postgres_cells.hpp"
#include "origins/sql/query.hpp"
#include "origins/sql/tokens.hpp"

namespace snowshed::fuzz {
namespace {

namespace sql = origins::sql;
using Syntax = sql::Dialect::Syntax;

void check_rendering(const sql::Statement& statement, Syntax syntax) {
    const auto tokens = sql::tokenize(statement.text, syntax);
    require(tokens.has_value(), "the statement is well formed");
    const auto count = [&](sql::Token::Kind kind) { return std::ranges::count(*tokens, kind, &sql::Token::kind); };
    require(count(sql::Token::Kind::parameter) == std::ssize(statement.slots), "each parameter is bound");
    for (const auto& [key, placeholder] : statement.slots)
        require(key < statement.keys && placeholder < 2, "a slot is a key's");
    require(!contains(statement.text, "\0"sv), "no driver would see only part of the statement");
}

std::optional<boost::json::value> json_in(std::string_view bytes) {
    boost::json::error_code fault;
    boost::json::parse_options options;
    options.max_depth = 256;
    auto value = boost::json::parse({bytes.data(), bytes.size()}, fault, {}, options);
    return fault ? std::nullopt : std::optional<boost::json::value>(std::in_place, std::move(value));
}

/// Nothing if JSON cannot hold it.
std::optional<boost::json::value> json_of(const sql::Cell& cell) {
    std::string written;
    if (!sql::append_json(cell, written)) return std::nullopt;
    auto value = json_in(written);
    require(value.has_value(), "a cell is written as JSON");
    return value;
}

void check_text_array(const std::vector<std::string_view>& elements) {
    std::string array = "{";
    boost::json::array expected;
    for (const auto element : elements) {
        if (!is_utf8(element)) return;
        array += expected.empty() ? "\"" : ",\"";
        for (const char letter : element) array.append(letter == '"' || letter == '\\' ? "\\" : "") += letter;
        array += '"';
        expected.emplace_back(boost::json::string_view(element.data(), element.size()));
    }
    const auto read = json_of(origins::postgres_cell(1009, array + "}"));
    require(read && read->is_array() && read->get_array() == expected, "an array's elements read back");
}

}  // namespace

/// The dialect, then a query for the key {k}:{id:int}.
void check_query(Input& input) {
    static const auto pattern = KeyPattern::parse("{k}:{id:int}").value();
    const auto options = input.byte();
    const auto syntax = static_cast<Syntax>(options % 3);
    const auto written = input.rest();
    if (const auto tokens = sql::tokenize(written, syntax)) {
        auto rest = written;
        for (const auto& token : *tokens) {
            require(!token.text.empty() && lies_in(token.text, rest), "tokens follow one another");
            require(token.depth >= 0, "no parenthesis closes before it opens");
            rest = {token.text.end(), rest.end()};
        }
    }
    const auto query = sql::Query::parse(written, pattern, options >= 128, {syntax, "{0} <> {1}", "report({0})"});
    if (!query) return require_printable(query.error().message);
    check_rendering(query->statement_for(1), syntax);
    if (query->is_batched()) check_rendering(query->statement_for(query->batch_limit()), syntax);
}

/// The kind of value, then a database's text for it.
void check_cell(Input& input) {
    const auto kind = input.byte() % 4;
    if (kind == 2) return check_text_array(input.fields());
    const auto bytes = input.rest();
    if (kind == 0) {
        const auto cell = sql::document_cell(bytes);
        const auto document = json_in(bytes);
        require(document ? json_of(cell) == document : cell.type == sql::Cell::Type::text,
                "a document keeps its meaning");
    } else if (kind == 1) {
        require(json_of(sql::time_cell(bytes)).has_value() || !is_utf8(bytes), "a time stays text");
    } else {
        // Arrays of booleans, bytes, integers, doubles, padded text, times and decimals.
        for (const unsigned type : {1000, 1001, 1007, 1022, 1014, 1185, 1231}) {
            require(origins::postgres_cell(type, bytes).bytes.size() <= 32 * bytes.size(), "a cell is in proportion");
        }
    }
}

}  // namespace snowshed::fuzz
