#include "feeds/queues/messages.hpp"

#include <boost/json/parse.hpp>

#include "base/text.hpp"
#include "feeds/source/mysql_statement.hpp"

namespace snowshed::feeds {
namespace {

namespace json = boost::json;

/// Null if it is not JSON.
json::value parse(std::string_view text) {
    json::error_code fault;
    json::parse_options options;
    options.max_depth = 256;
    options.allow_invalid_utf8 = true;
    return json::parse({text.data(), text.size()}, fault, {}, options);
}

/// Null if there is none. The exact name is preferred, but MySQL's columns have no letter case.
const json::value* member(const json::value* object, std::string_view name) {
    if (object == nullptr || !object->is_object()) return nullptr;
    if (const auto* const exact = object->get_object().if_contains({name.data(), name.size()})) return exact;
    for (const auto& each : object->get_object()) {
        if (same_word({each.key().data(), each.key().size()}, name)) return &each.value();
    }
    return nullptr;
}

std::string_view text_of(const json::value* value) {
    if (value == nullptr || !value->is_string()) return {};
    return {value->get_string().data(), value->get_string().size()};
}

const json::value* element(const json::value* array, std::size_t index) {
    return array != nullptr && array->is_array() ? array->get_array().if_contains(index) : nullptr;
}

Field field_of(const json::value* value) {
    if (value == nullptr) return {};
    if (value->is_null()) return Field::null();
    if (value->is_int64()) return Field::of(std::to_string(value->get_int64()));
    if (value->is_uint64()) return Field::of(std::to_string(value->get_uint64()));
    return value->is_string() ? Field::of(std::string(text_of(value))) : Field{};
}

/// Calls `visit` with the position of each watched table that goes by these names.
template <class Visit>
void for_table(const Tables& tables, std::string_view schema, std::string_view name, const Visit& visit) {
    for (std::size_t i = 0; i < tables.size(); ++i) {
        const bool in_schema = tables[i].schema.empty() || schema.empty() || same_word(tables[i].schema, schema);
        if (in_schema && same_word(tables[i].name, name)) visit(i);
    }
}

template <class FieldOf>
Change row_of(const Tables& tables, std::size_t table, const FieldOf& field) {
    Change change{table};
    for (const auto& column : tables[table].columns) change.fields.push_back(field(column));
    return change;
}

void add_statement(std::string_view text, std::string_view database, const Tables& tables, Changes& changes) {
    const mysql::Statement statement(text);
    const auto effect = statement.effect();
    if (effect == mysql::Statement::Effect::any_table) return add_every_table(tables.size(), changes);
    for (std::size_t i = 0; i < tables.size() && effect != mysql::Statement::Effect::none; ++i) {
        const auto schema = tables[i].schema.empty() ? database : std::string_view(tables[i].schema);
        if (statement.names(schema, tables[i].name, database)) changes.push_back({i});
    }
}

const json::value* without_schema(const json::value& message) {
    return member(&message, "payload") != nullptr && member(&message, "schema") != nullptr ? member(&message, "payload")
                                                                                           : &message;
}

/// Debezium writes dates as counts of days, and decimals and bytes in base64. Only the schema tells.
bool is_encoded(const json::value& message, std::string_view column) {
    const auto* const parts = member(member(&message, "schema"), "fields");
    const auto* const columns = member(element(parts, 0), "fields");
    for (std::size_t i = 0; const auto* const each = element(columns, i); ++i) {
        if (!same_word(text_of(member(each, "field")), column)) continue;
        return text_of(member(each, "type")) == "bytes" ||
               text_of(member(each, "name")).find(".time.") != std::string::npos;
    }
    return false;
}

}  // namespace

Expected<Changes> decode_canal(const Message& message, const Tables& tables) {
    const auto root = parse(message.value);
    const auto type = text_of(member(&root, "type"));
    const auto database = text_of(member(&root, "database"));
    const auto name = text_of(member(&root, "table"));
    const auto sql = text_of(member(&root, "sql"));
    const bool has_rows = is_one_of(type, {"INSERT", "UPDATE", "DELETE"});
    if (type.empty() || (has_rows && name.empty())) return fail(Fault::input, "it is not Canal's JSON");

    Changes changes;
    const auto* const rows = member(&root, "data");
    const auto* const old_rows = member(&root, "old");
    if (!has_rows || element(rows, 0) == nullptr) {
        for_table(tables, database, name, [&](std::size_t table) { changes.push_back({table}); });
        if (!sql.empty()) add_statement(sql, database, tables, changes);
        return changes;
    }
    for_table(tables, database, name, [&](std::size_t table) {
        for (std::size_t i = 0; const auto* const row = element(rows, i); ++i) {
            changes.push_back(row_of(tables, table, [&](const auto& column) { return field_of(member(row, column)); }));
            // `old` has only the columns that changed.
            const auto* const old = element(old_rows, i);
            if (old == nullptr) continue;
            changes.push_back(row_of(tables, table, [&](const auto& column) {
                return field_of(member(member(old, column) != nullptr ? old : row, column));
            }));
        }
    });
    return changes;
}

Expected<Changes> decode_debezium(const Message& message, const Tables& tables) {
    // The tombstone that follows a delete. Debezium Server writes "default" for it in a stream.
    if (message.value.empty() || is_one_of(message.value, {"null", "default"})) return Changes{};
    const auto root = parse(message.value);
    const auto* const event = without_schema(root);
    const auto* const source = member(event, "source");
    const auto operation = text_of(member(event, "op"));
    const auto name = text_of(member(source, "table"));
    Changes changes;
    if (const auto ddl = text_of(member(event, "ddl")); !ddl.empty()) {
        // Debezium begins a snapshot with SET statements of its own.
        if (!mysql::Statement(ddl).is_wrapped()) add_statement(ddl, text_of(member(source, "db")), tables, changes);
        return changes;
    }
    const bool is_heartbeat = member(event, "ts_ms") != nullptr && event->get_object().size() == 1;
    const bool is_boundary = is_one_of(text_of(member(event, "status")), {"BEGIN", "END"});
    if (is_heartbeat || is_boundary || operation == "m" || (event != &root && event->is_null())) return changes;
    if (operation.empty() || name.empty()) return fail(Fault::input, "it is not Debezium's JSON");

    const auto key_root = parse(message.key);
    const auto* const key = without_schema(key_root);
    const bool is_postgres = text_of(member(source, "connector")) == "postgresql";
    const auto read = [&](const json::value* row, const std::string& column) {
        return is_encoded(root, column) ? Field{} : field_of(member(row, column));
    };
    // PostgreSQL gives only the primary key of an old row, and Debezium fills the rest with nulls, zeros and empty
    // text. A change of the primary key comes as a delete and an insert.
    const auto old_field = [&](const std::string& column) {
        const auto field = read(member(event, "before"), column);
        const bool is_filler = is_postgres && (field.text.empty() || field.text == "0");
        return field.state == Field::State::unknown || is_filler ? read(key, column) : field;
    };
    const auto new_field = [&](const std::string& column) { return read(member(event, "after"), column); };
    const auto schema = text_of(member(source, member(source, "schema") != nullptr ? "schema" : "db"));
    for_table(tables, schema, name, [&](std::size_t table) {
        if (is_one_of(operation, {"u", "d"})) changes.push_back(row_of(tables, table, old_field));
        if (is_one_of(operation, {"c", "r", "u"})) changes.push_back(row_of(tables, table, new_field));
        if (!is_one_of(operation, {"c", "r", "u", "d"})) changes.push_back({table});
    });
    return changes;
}

void deliver(const Message& message, Format format, const Tables& tables, Sink& sink) {
    if (format == Format::keys) return sink.on_key(message.value.empty() ? message.key : message.value);
    const auto changes = format == Format::canal ? decode_canal(message, tables) : decode_debezium(message, tables);
    changes ? sink.on_changes(*changes) : sink.on_bad_message(changes.error().message);
}

}  // namespace snowshed::feeds
