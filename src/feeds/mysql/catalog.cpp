// SHOW is used throughout. It needs no grant but SELECT, and unlike information_schema it waits for an ALTER that is
// already in the binlog to be committed.
#include "feeds/mysql/catalog.hpp"

#include <algorithm>

#include "base/split.hpp"
#include "base/text.hpp"

namespace snowshed::feeds::mysql {
namespace {

using Kind = KeyColumn::Kind;

/// The names between these marks, up to the first closing parenthesis outside them, and what follows that.
std::vector<std::string> take_names(std::string_view& text, char mark) {
    std::vector<std::string> names;
    bool is_inside = false;
    for (; !text.empty() && (is_inside || text.front() != ')'); text.remove_prefix(1)) {
        const bool is_doubled = is_inside && text.size() > 1 && text[0] == mark && text[1] == mark;
        if (is_doubled) text.remove_prefix(1);
        if (text.front() == mark && !is_doubled) {
            is_inside = !is_inside;
            if (is_inside) names.emplace_back();
        } else if (is_inside) {
            names.back() += text.front();
        }
    }
    return names;
}

KeyColumn key_column(std::size_t position, std::string_view type, std::string_view collation) {
    const auto base = type.substr(0, type.find_first_of("( "));
    const auto charset = collation.substr(0, collation.find('_'));
    KeyColumn column{position};
    if (is_one_of(base, {"tinyint", "smallint", "mediumint", "int", "bigint"})) {
        column.kind = type.find("unsigned") == std::string_view::npos ? Kind::signed_integer : Kind::unsigned_integer;
    } else if (is_one_of(base, {"char", "varchar", "tinytext", "text", "mediumtext", "longtext", "varbinary"})) {
        column.kind = charset.starts_with("utf8") ? Kind::utf8 : Kind::ascii;
        if (is_one_of(charset, {"ucs2", "utf16", "utf16le", "utf32", "swe7"})) column.kind = Kind::other;
    } else if (base == "enum" && type.find_first_of("\\?") == std::string_view::npos) {  // Those stand for others.
        column.kind = Kind::enumeration;
        column.labels = take_names(type, '\'');
    } else if (base == "date" || base == "uuid") {
        column.kind = base == "date" ? Kind::date : Kind::uuid;
    }
    return column;
}

struct ForeignKey {
    std::string name;
    std::string schema;
    std::string table;
    std::vector<std::string> columns;
    bool on_delete = false;
    bool on_update = false;
};

/// From the lines "CONSTRAINT `name` FOREIGN KEY (`a`) REFERENCES `schema`.`table` (`b`) ON DELETE CASCADE".
std::vector<ForeignKey> cascading_keys(std::string_view definition, const std::string& schema) {
    std::vector<ForeignKey> keys;
    for (const auto& line : split(definition, '\n')) {
        std::string_view rest(line);
        if (!rest.starts_with("  CONSTRAINT ") || rest.find(" FOREIGN KEY (") == std::string_view::npos) continue;
        const auto own = take_names(rest, '`');
        rest.remove_prefix(std::min<std::size_t>(1, rest.size()));
        auto other = take_names(rest, '`');
        if (other.size() == own.size()) other.insert(other.begin(), schema);
        const auto acts = [rest](const std::string& event) {
            return rest.find(event + " CASCADE") != std::string_view::npos ||
                   rest.find(event + " SET") != std::string_view::npos;
        };
        if (own.empty() || other.size() < 3 || !(acts("ON DELETE") || acts("ON UPDATE"))) continue;
        keys.push_back(
            {own[0], other[0], other[1], {other.begin() + 2, other.end()}, acts("ON DELETE"), acts("ON UPDATE")});
    }
    return keys;
}

class Survey {
public:
    explicit Survey(Session& session) : session_(session) {}

    Expected<Catalog> run(const Tables& tables, const std::string& database) {
        const auto folding = ask("SELECT @@lower_case_table_names", 1);
        for (const auto& table : tables) {
            Layout layout{table.schema.empty() ? database : table.schema, table.name, catalog_.layouts.size()};
            for (auto* name : {&layout.schema, &layout.name}) {
                if (!folding.empty() && folding[0][0] != "0") std::ranges::transform(*name, name->begin(), to_lower);
            }
            describe(table, layout);
            catalog_.layouts.push_back(std::move(layout));
        }
        for (std::size_t watched = 0; watched < tables.size(); ++watched) follow_cascades(watched);
        if (broken_) return fail(*broken_);
        return std::move(catalog_);
    }

private:
    /// A refusal is no rows.
    Rows ask(const std::string& sql, std::size_t width) {
        if (broken_) return {};
        auto rows = session_.ask(sql, width);
        if (rows) return std::move(*rows);
        refusal_ = rows.error().message;
        if (!session_.was_refused()) broken_ = rows.error();
        return {};
    }

    Rows show(std::string_view what, const std::string& schema, const std::string& table) {
        return ask(fmt::format("SHOW {} {}.{}", what, enclosed(schema, '`'), enclosed(table, '`')), 3);
    }

    static std::size_t position_of(const Rows& columns, std::string_view name) {
        const auto found = std::ranges::find_if(columns, [&](const auto& row) { return same_word(row[0], name); });
        return static_cast<std::size_t>(found - columns.begin());
    }

    void describe(const Table& table, Layout& layout) {
        // With a grant on some columns only, this fails, whereas the list of columns would silently be short.
        const auto definition = show("CREATE TABLE", layout.schema, layout.name);
        const auto columns = definition.empty() ? Rows() : show("FULL COLUMNS FROM", layout.schema, layout.name);
        if (columns.empty() || !definition[0][1].starts_with("CREATE TABLE")) {
            catalog_.unseen.push_back(layout.watched);
            return say(Finding::Kind::fault,
                       columns.empty() ? fmt::format("{} must exist, with SELECT granted on all of it: {}",
                                                     table.full_name(), refusal_)
                                       : fmt::format("{} is a view: watch the tables under it", table.full_name()));
        }
        layout.width = columns.size();
        for (const auto& name : table.columns) {
            const auto at = position_of(columns, name);
            if (at == columns.size()) {
                layout.keys.emplace_back();
                catalog_.findings.push_back(absent_column(table, name));
            } else if (layout.keys.emplace_back(key_column(at, columns[at][1], columns[at][2])).kind == Kind::other) {
                catalog_.findings.push_back(coarse_column(table, name, columns[at][1]));
            }
        }
    }

    void follow_cascades(std::size_t watched) {
        std::vector reached{std::pair(catalog_.layouts[watched].schema, catalog_.layouts[watched].name)};
        for (std::size_t i = 0; i < reached.size(); ++i) {
            const auto [schema, name] = reached[i];
            const auto definition = show("CREATE TABLE", schema, name);
            if (definition.empty() && i > 0) {
                say(Finding::Kind::warning, fmt::format("cascades into {} cannot be followed: {}", name, refusal_));
            }
            for (const auto& key : cascading_keys(definition.empty() ? "" : definition[0][1], schema)) {
                add_cascade(key, watched);
                say(Finding::Kind::warning,
                    fmt::format("the foreign key {} of {} cascades, which the binlog omits: {} in {} invalidates all "
                                "that watches {}",
                                key.name, name, key.on_delete ? "a delete" : "a changed key", key.table,
                                catalog_.layouts[watched].name));
                const std::pair parent(key.schema, key.table);
                if (std::ranges::count(reached, parent) == 0) reached.push_back(parent);
            }
        }
    }

    void add_cascade(const ForeignKey& key, std::size_t watched) {
        const bool is_described = !show("CREATE TABLE", key.schema, key.table).empty();
        const auto columns = is_described ? show("COLUMNS FROM", key.schema, key.table) : Rows();
        Cascade cascade{watched, key.on_delete, key.on_update};
        for (const auto& name : key.columns) {
            if (!columns.empty()) cascade.positions.push_back(position_of(columns, name));
        }
        catalog_.layouts.push_back({.schema = key.schema, .name = key.table, .cascades = {cascade}});
    }

    void say(Finding::Kind kind, std::string text) { catalog_.findings.push_back({kind, std::move(text)}); }

    Session& session_;
    Catalog catalog_;
    std::string refusal_;
    std::optional<Error> broken_;
};

}  // namespace

Expected<Catalog> Catalog::read(Session& session, const Tables& tables, const std::string& database) {
    return Survey(session).run(tables, database);
}

}  // namespace snowshed::feeds::mysql
