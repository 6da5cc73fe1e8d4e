#include "feeds/postgres/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::feeds::postgres {
namespace {

using Kind = Finding::Kind;

/// The table called {0}, and all its partitions and children.
constexpr std::string_view family = R"sql(
WITH RECURSIVE family(id) AS (
    SELECT to_regclass({0})::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id))sql";

// A column's row in the catalog is rewritten whenever its values are.
constexpr std::string_view digest = R"sql(
SELECT left(md5(concat(
    (SELECT string_agg(id::text, ',' ORDER BY id) FROM family), ';',
    (SELECT string_agg(concat(attname, ' ', xmin), ',' ORDER BY attnum) FROM pg_attribute
     WHERE attrelid = to_regclass({0}) AND attnum > 0), ';',
    (SELECT concat(p.xmin, ' ', (SELECT r.oid FROM pg_publication_rel r
                                 WHERE prpubid = p.oid AND prrelid = to_regclass({0})))
     FROM pg_publication p WHERE pubname = {1}))), 12))sql";

/// Whether a row of pg_attribute, joined to its pg_class, is part of the replica identity.
constexpr std::string_view in_identity = R"sql(
(relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey) AND
    (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))))sql";

constexpr std::string_view members = R"sql(
SELECT id, id::regclass, relkind IN ('r', 'p') AND relpersistence = 'p', pg_has_role(relowner, 'USAGE'),
    relkind = 'p' OR relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = id AND indimmediate AND
        (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)),
    EXISTS (SELECT FROM pg_publication_tables t JOIN pg_publication p USING (pubname)
        WHERE pubname = {1} AND schemaname = nspname AND tablename = relname AND to_jsonb(t)->>'rowfilter' IS NULL
        AND pubinsert AND pubupdate AND pubdelete AND pubtruncate),
    relkind = 'p',
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = id AND NOT attisdropped AND attgenerated <> '' AND {2} AND
        attgenerated::text <> coalesce((SELECT to_jsonb(p)->>'pubgencols' FROM pg_publication p WHERE pubname = {1}), 's'))
FROM family JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace
ORDER BY c.oid <> to_regclass({0}), c.oid)sql";

enum Member { id, name, is_logged, is_ours, has_identity, is_published, is_partitioned, has_unpublished_identity };

// The type is the one under any domains. A generated column is logged only if it is stored, and only from version 18.
constexpr std::string_view columns = R"sql(
SELECT attname,
    (WITH RECURSIVE types(id, base) AS (SELECT 0::oid, atttypid UNION SELECT oid, typbasetype FROM pg_type
        JOIN types ON oid = base) SELECT id FROM types WHERE base = 0),
    format_type(atttypid, atttypmod), {1},
    attgenerated = 'v' OR attgenerated = 's' AND current_setting('server_version_num')::int < 180000
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attrelid = {0} AND attnum > 0 AND NOT attisdropped)sql";

constexpr std::string_view generated_too = "(publish_generated_columns = stored)";

std::string about(std::string_view query, const Table& table, const std::string& publication) {
    const auto name = (table.schema.empty() ? "" : identifier(table.schema) + ".") + identifier(table.name);
    return fmt::format(fmt::runtime(std::string(family).append(query)), literal(name), literal(publication),
                       in_identity);
}

Oid oid_of(const std::string& text) {
    return static_cast<Oid>(parse_integer(text).value_or(0));
}

}  // namespace

Catalog::Catalog(Session& session, const Tables& tables, std::string publication)
    : session_(session), tables_(tables), publication_(std::move(publication)) {}

Expected<std::vector<std::string>> Catalog::digests() {
    if (!std::exchange(is_prepared_, true)) {
        std::vector<std::string> queries;
        queries.reserve(tables_.size());
        for (const auto& table : tables_) queries.push_back(about(digest, table, publication_));
        const auto prepared = session_.ask(fmt::format("PREPARE digests AS SELECT ({})", fmt::join(queries, "), (")));
        if (!prepared) return fail(prepared.error());
    }
    return session_.ask_row("EXECUTE digests");
}

Expected<Catalog::Survey> Catalog::survey(bool publish) {
    Survey survey;
    const auto state =
        session_.ask_row(fmt::format("SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = {}), "
                                     "has_database_privilege(current_database(), 'CREATE')",
                                     literal(publication_)));
    if (!state) return fail(state.error());
    const auto options = session_.server_version() >= 180000 ? fmt::format(" WITH {}", generated_too) : "";
    if ((*state)[0] == "f" && (*state)[1] == "f") {
        std::vector<std::string> names;
        names.reserve(tables_.size());
        for (const auto& table : tables_) names.push_back(table.full_name());
        return fail(Fault::origin,
                    "the user may not make a publication, so have this run: CREATE PUBLICATION {} FOR TABLE {}{}",
                    publication_, fmt::join(names, ", "), options);
    }
    if ((*state)[0] == "f" && publish) {
        const auto made = session_.ask("CREATE PUBLICATION " + identifier(publication_) + options);
        if (!made) return fail(made.error());
    }
    for (std::size_t index = 0; index < tables_.size(); ++index) {
        if (const auto done = survey_table(index, publish, survey); !done) return fail(done.error());
    }
    return survey;
}

Expected<void> Catalog::survey_table(std::size_t index, bool publish, Survey& survey) {
    const auto& table = tables_[index];
    const auto rows = session_.ask(about(members, table, publication_));
    if (!rows) return fail(rows.error());
    const auto refuse = [&](std::string why) {
        survey.unseen.push_back(index);
        survey.findings.push_back({Kind::fault, std::move(why)});
        return Expected<void>();
    };
    if (rows->empty()) return refuse(fmt::format("there is no table {}", table.full_name()));
    for (const auto& row : *rows) survey.members.emplace(oid_of(row[id]), index);
    const auto& root = rows->front();
    const bool is_published_as_root = root[is_partitioned] == "t" && root[is_published] == "t";
    std::vector<std::string> missing;
    for (const auto& row : *rows) {
        if (row[is_logged] == "f") return refuse(fmt::format("{} is not an ordinary, logged table", row[name]));
        // Publishing such a table would make the server refuse the application's updates and deletes.
        if (row[has_identity] == "f") {
            return refuse(fmt::format("{0} needs a primary key, or ALTER TABLE {0} REPLICA IDENTITY FULL", row[name]));
        }
        // From version 18, so would this.
        if (row[has_unpublished_identity] == "t") {
            return refuse(
                fmt::format("the replica identity of {} has a generated column: it must be STORED, and the "
                            "publication needs ALTER PUBLICATION {} SET {}",
                            row[name], publication_, generated_too));
        }
        if (row[is_published] == "f" && row[is_partitioned] == "f" && !is_published_as_root)
            missing.push_back(row[name]);
    }
    if (!missing.empty()) {
        const auto command =
            fmt::format("ALTER PUBLICATION {} ADD TABLE ONLY {}", identifier(publication_),
                        fmt::join(root[is_partitioned] == "t" ? std::vector{root[name]} : missing, ", ONLY "));
        const bool is_added = publish ? session_.ask(command).has_value() : root[is_ours] == "t";
        if (!is_added) {
            return refuse(fmt::format("{} is not published in full, and its owner must run: {}", root[name], command));
        }
    }
    const auto leaf = std::ranges::find(*rows, "f", [](const auto& row) { return row[is_partitioned]; });
    return survey_columns(table, (leaf == rows->end() ? root : *leaf)[id], survey.findings);
}

Expected<void> Catalog::survey_columns(const Table& table, const std::string& id, Findings& findings) {
    const auto rows = session_.ask(fmt::format(columns, oid_of(id), in_identity));
    if (!rows) return fail(rows.error());
    for (const auto& column : table.columns) {
        const auto row = std::ranges::find(*rows, column, [](const auto& each) { return each[0]; });
        if (row == rows->end()) {
            findings.push_back(absent_column(table, column));
        } else if ((*row)[4] == "t" || !makes_keys(oid_of((*row)[1]))) {
            findings.push_back(coarse_column(table, column, (*row)[4] == "t" ? "a generated column" : (*row)[2]));
        } else if ((*row)[3] == "f") {
            findings.push_back(
                {Kind::warning, fmt::format("the old value of {0}.{1} is not logged, so every update and delete "
                                            "invalidates the whole rule: ALTER TABLE {0} REPLICA IDENTITY FULL",
                                            table.full_name(), column)});
        }
    }
    return {};
}

}  // namespace snowshed::feeds::postgres
