#pragma once

#include "feeds/mysql/session.hpp"
#include "feeds/source/source.hpp"

namespace snowshed::feeds::mysql {

/// The watched tables as the server describes them now.
struct Catalog {
    /// The watched tables come first, in their order.
    std::vector<Layout> layouts;
    std::vector<std::size_t> unseen;
    Findings findings;

    /// `database` is the schema of the tables that name none. Fails only if the connection does.
    [[nodiscard]] static Expected<Catalog> read(Session& session, const Tables& tables, const std::string& database);
};

}  // namespace snowshed::feeds::mysql
