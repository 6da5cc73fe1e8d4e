// Input: a byte that picks one of two modes, then either messages as fields, or the choices that make up a table and
// a change to one of its rows.
#include "feeds/postgres/pgoutput.hpp"

#include <algorithm>
#include <array>

#include "fuzz/input.hpp"
#include "fuzz/target.hpp"

namespace snowshed::fuzz {
namespace {

using feeds::Changes;
using feeds::Field;
using feeds::postgres::Oid;
using feeds::postgres::Pgoutput;

const std::vector<feeds::Table> published{{"", "products", {"a", "c"}}, {"public", "products", {"b"}}, {"", "notes"}};

Pgoutput pgoutput_decoder() {
    Pgoutput decoder(published);
    decoder.set_members({{1, 0}, {2, 0}, {2, 1}, {3, 2}});
    return decoder;
}

void check_messages(const std::vector<std::string_view>& messages) {
    auto decoder = pgoutput_decoder();
    for (const auto message : messages) {
        const auto place = decoder.place();
        Changes changes;
        decoder.decode(message, changes);
        decoder.on_keepalive(message.size());
        require(decoder.place() >= place, "the place never moves back");
        require(changes.size() <= published.size() + message.size(), "a message gives changes in proportion");
        for (const auto& [table, fields] : changes) {
            require(table < published.size(), "a change is to a watched table");
            require(fields.empty() || fields.size() == published[table].columns.size(), "a row has each key column");
            for (const auto& field : fields) require(contains(message, field.text), "a value comes from its message");
        }
    }
}

struct Attribute {
    Oid type;
    bool is_identity;
};

/// They are named a, b, c and so on.
std::string relation_message(Oid id, const std::vector<Attribute>& columns) {
    auto message = "R" + big_endian(id, 4) + "public\0products\0d"s + big_endian(columns.size(), 2);
    for (char name = 'a'; const auto& column : columns) {
        message += {static_cast<char>(column.is_identity), name++, '\0'};
        message += big_endian(column.type, 4) + big_endian(UINT32_MAX, 4);
    }
    return message;
}

std::string text_value(std::string_view text) {
    return ("t" + big_endian(text.size(), 4)).append(text);
}

constexpr Oid json_type = 114;
constexpr Oid char_type = 1042;

/// Appends a tuple, and brings `row` up to date with it.
void draw_tuple(Input& input, const std::vector<Attribute>& columns, std::string& message, std::vector<Field>& row) {
    message += big_endian(columns.size(), 2);
    for (std::size_t i = 0; i < columns.size(); ++i) {
        const char form = input.one_of("ttnu"sv);
        if (form == 'n') row[i] = Field::null();
        if (form != 't') {
            message += form;
            continue;
        }
        std::string value(input.take(input.byte() % 8));
        message += text_value(value);
        while (columns[i].type == char_type && value.ends_with(' ')) value.pop_back();
        row[i] = columns[i].type == json_type ? Field{} : Field::of(value);
    }
}

void check_written_row(Input& input) {
    std::vector<Attribute> columns(3 + input.byte() % 4);
    for (auto& column : columns) {
        column = {input.one_of(std::array<Oid, 5>{23, 25, json_type, char_type, 20000}), input.byte() % 2 == 0};
    }
    const auto marks = input.one_of(std::array{"IN"sv, "UN"sv, "UKN"sv, "UON"sv, "DK"sv, "DO"sv});
    auto message = marks[0] + big_endian(1, 4);
    std::vector<Field> row(columns.size());
    Changes expected;
    for (const char mark : marks.substr(1)) {
        draw_tuple(input, columns, message += mark, row);
        // Here the server says nothing of what the other columns were.
        for (std::size_t i = 0; i < row.size() && (mark == 'K' || marks == "UN"); ++i) {
            if (!columns[i].is_identity) row[i] = {};
        }
        expected.push_back({0, {row[0], row[2]}});
    }

    auto decoder = pgoutput_decoder();
    Changes changes;
    decoder.decode(relation_message(1, columns), changes);
    decoder.decode(message, changes);
    require(changes == expected, "a row's keys read back");
    decoder.decode(message.substr(0, input.byte() % message.size()), changes);
    require(std::ranges::count(changes, feeds::Change{0}) > 0, "a message that is cut short concerns every row");
}

void run_pgoutput(std::string_view bytes) {
    Input input(bytes);
    input.byte() % 2 == 0 ? check_messages(input.fields()) : check_written_row(input);
}

Texts pgoutput_seeds() {
    const auto relation = relation_message(2, {{1700, true}, {char_type, false}, {25, false}});
    const auto tuple = big_endian(3, 2) + text_value("7") + text_value("ab  ");
    const auto id = big_endian(2, 4);
    const auto commit = "C\0"s + big_endian(50, 8) + big_endian(60, 8) + big_endian(0, 8);
    return {"\0"s + joined({"B", relation, "I" + id + "N" + tuple + "n", commit}),
            "\0"s + joined({relation, "U" + id + "O" + tuple + text_value("x") + "N" + tuple + "u"}),
            "\0"s + joined({relation, "D" + id + "K" + tuple + "n", "O", "T" + id + "\0"s + id + big_endian(3, 4)}),
            "\0"s + joined({"Y" + big_endian(20000, 4) + "\0bpchar\0"s,
                            relation_message(2, {{20000, true}, {20000, false}, {25, false}}),
                            "I" + id + "N" + tuple + "n"}),
            "\1\1\0\0\3\1\1\0\2\1\2\0\2ab\2\1\3c  \3\3\0\1x\1\1y\2\x09"s};
}

}  // namespace

const Target pgoutput{"pgoutput", run_pgoutput, pgoutput_seeds,
                      "R I U D T Y numeric K O N n u t\0\0\0\1 \0\0\0\2 \xff\xff\xff\xff"sv};

}  // namespace snowshed::fuzz
