// Logical replication says nothing of definitions, and a publication follows a table that is renamed away. So the
// catalog is asked, again and again, for a digest of each watched name.
#pragma once

#include "feeds/postgres/pgoutput.hpp"
#include "feeds/postgres/session.hpp"

namespace snowshed::feeds::postgres {

class Catalog {
public:
    struct Survey {
        Pgoutput::Members members;
        std::vector<std::size_t> unseen;
        Findings findings;
    };

    /// The session and the tables outlive it.
    Catalog(Session& session, const Tables& tables, std::string publication);

    /// One for each table. It changes with the table behind the name, its columns, partitions and publishing.
    [[nodiscard]] Expected<std::vector<std::string>> digests();
    /// With `publish`, makes the publication and adds the tables to it, as far as that is allowed and harmless.
    [[nodiscard]] Expected<Survey> survey(bool publish);

private:
    [[nodiscard]] Expected<void> survey_table(std::size_t index, bool publish, Survey& survey);
    [[nodiscard]] Expected<void> survey_columns(const Table& table, const std::string& id, Findings& findings);

    Session& session_;
    const Tables& tables_;
    std::string publication_;
    bool is_prepared_ = false;
};

}  // namespace snowshed::feeds::postgres
