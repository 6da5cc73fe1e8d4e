// Replication slots. A slot's name holds only small letters, digits and _, so it needs no quoting.
#pragma once

#include "feeds/postgres/session.hpp"

namespace snowshed::feeds::postgres {

using Lsn = std::uint64_t;

struct Slot {
    /// It exists, and still has its WAL.
    bool is_usable = false;
    Lsn confirmed = 0;
};

/// Zero for NULL.
[[nodiscard]] Lsn number_of(std::string_view text);

/// Taking over ends the connection of the last reader, which may be frozen or cut off.
[[nodiscard]] Expected<Slot> find_slot(Session& session, const std::string& name, bool take_over);
/// If there is one.
[[nodiscard]] Expected<void> drop_slot(Session& session, const std::string& name);
/// Whether the server's settings let a slot be read at all. What is missing is among the findings.
[[nodiscard]] Expected<bool> check_server(Session& session, const std::string& slot, Findings& findings);

}  // namespace snowshed::feeds::postgres
