#include "feeds/postgres/slots.hpp"

#include <array>
#include <thread>

#include "base/text.hpp"

namespace snowshed::feeds::postgres {

Lsn number_of(std::string_view text) {
    return static_cast<Lsn>(parse_integer(text).value_or(0));
}

Expected<Slot> find_slot(Session& session, const std::string& name, bool take_over) {
    for (const auto by = Clock::now() + patience; Clock::now() < by; std::this_thread::sleep_for(20ms)) {
        const auto rows = session.ask(
            fmt::format("SELECT plugin = 'pgoutput' AND database = current_database(), "
                        "confirmed_flush_lsn IS NOT NULL AND wal_status <> 'lost', confirmed_flush_lsn - '0/0', "
                        "active_pid FROM pg_replication_slots WHERE slot_name = '{}'",
                        name));
        if (!rows) return fail(rows.error());
        if (rows->empty()) return Slot{};
        const auto& row = rows->front();
        if (row[0] != "t") return fail(Fault::origin, "the slot {} serves something else: set slot", name);
        if (row[3].empty() || !take_over) return Slot{row[1] == "t", number_of(row[2])};
        const auto ended = session.ask(fmt::format("SELECT pg_terminate_backend({})", number_of(row[3])));
        if (!ended) return fail(ended.error());
    }
    return fail(Fault::origin, "the slot {} stays in use; if another fleet reads it, set slot", name);
}

Expected<void> drop_slot(Session& session, const std::string& name) {
    const auto dropped = session.ask(fmt::format(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '{}'", name));
    return dropped.map([](const Rows&) {});
}

Expected<bool> check_server(Session& session, const std::string& slot, Findings& findings) {
    const auto settings = session.ask_row(fmt::format(
        "SELECT current_setting('server_version_num')::int >= 130000, current_setting('wal_level') = 'logical', "
        "NOT pg_is_in_recovery(), (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> '{}') < "
        "current_setting('max_replication_slots')::int, current_setting('max_slot_wal_keep_size', true) = '-1'",
        slot));
    if (!settings) return fail(settings.error());
    constexpr auto needs = std::to_array<const char*>(
        {"watching needs PostgreSQL 13 or later",
         "wal_level is not logical: set wal_level = logical, and restart the server",
         "the server is a standby: give the primary as watch_url", "no slot is free: raise max_replication_slots"});
    const auto before = findings.size();
    for (std::size_t i = 0; i < needs.size(); ++i) {
        if (settings->at(i) != "t") findings.push_back({Finding::Kind::fault, needs[i]});
    }
    const bool is_fit = findings.size() == before;
    if (settings->at(needs.size()) == "t") {
        findings.push_back({Finding::Kind::warning,
                            fmt::format("while nobody reads the slot {}, it keeps WAL until the disk is full: set "
                                        "max_slot_wal_keep_size",
                                        slot)});
    }
    return is_fit;
}

}  // namespace snowshed::feeds::postgres
