#include "feeds/mysql/session.hpp"

#include <mariadb_rpl.h>
#include <mysqld_error.h>

#include "base/random.hpp"
#include "base/text.hpp"
#include "feeds/source/source.hpp"

namespace snowshed::feeds::mysql {

using origins::Wait;
using origins::Waiting;

Expected<Session> Session::open(const origins::Url& url, const std::stop_token& stop) {
    Wait wait(Clock::now() + patience, stop);
    auto link = origins::connect_mysql(url, wait);
    if (!link) return fail(link.error());
    Session session(std::move(*link), stop);
    // A primary key that MySQL has generated is the first column of every row, but SHOW can be set to hide it.
    const auto set =
        session.ask(fmt::format("{}, sql_mode = '', sql_quote_show_create = 1 "
                                "/*!80030 , show_gipk_in_create_table_and_information_schema = 1 */",
                                origins::set_mysql_session));
    if (!set) return fail(set.error());
    return session;
}

Expected<Rows> Session::ask(const std::string& sql, std::size_t width) {
    Wait wait(Clock::now() + patience, stop_);
    const Waiting waiting(&wait);
    auto rows = origins::ask_mysql(link_.get(), sql, width);
    if (!rows) return last_error();
    return std::move(*rows);
}

Expected<std::vector<std::string>> Session::log_status() {
    const bool is_renamed = mariadb_connection(link_.get()) == 0 && mysql_get_server_version(link_.get()) >= 80200;
    const auto rows = ask(is_renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", 4);
    if (!rows) return fail(rows.error());
    if (rows->empty()) return fail(Fault::origin, "the server keeps no binlog: set log_bin, and restart it");
    return rows->front();
}

Expected<void> Session::dump_from(const Place& place) {
    // The period is in nanoseconds. With a lesser capability, MariaDB would replace its GTID events.
    const auto set = ask(
        "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, "
        "@master_heartbeat_period = 50000000, @source_heartbeat_period = 50000000, @mariadb_slave_capability = 4");
    if (!set) return fail(set.error());
    Wait wait(Clock::now() + patience, stop_);
    const Waiting waiting(&wait);
    const std::unique_ptr<MARIADB_RPL, void (*)(MARIADB_RPL*)> request(mariadb_rpl_init(link_.get()),
                                                                       mariadb_rpl_close);
    if (!request) return last_error();
    // The server drops any other replica of the same id, so this one is far from those that people choose.
    const auto server_id = static_cast<unsigned>(Random::fresh_seed()) | 0xc0000000U;
    mariadb_rpl_optionsv(request.get(), MARIADB_RPL_FILENAME, place.file.c_str(), place.file.size());
    mariadb_rpl_optionsv(request.get(), MARIADB_RPL_START, static_cast<unsigned long>(place.offset));
    mariadb_rpl_optionsv(request.get(), MARIADB_RPL_SERVER_ID, server_id);
    if (mariadb_rpl_open(request.get()) != 0) return last_error();
    const std::size_t largest_event = std::size_t{1} << 30U;
    link_->net.max_packet_size = largest_event;
    return {};
}

Expected<std::string_view> Session::next_event() {
    if (!event_wait_ || Millis(event_wait_->millis_left()) < patience / 2) {
        event_wait_ = std::make_unique<Wait>(Clock::now() + patience, stop_);
    }
    const Waiting waiting(event_wait_.get());
    const auto size = mysql_net_read_packet(link_.get());
    if (size == static_cast<unsigned long>(-1) || size == static_cast<unsigned>(-1)) return last_error();
    const std::string_view packet(reinterpret_cast<const char*>(link_->net.read_pos), size);
    if (!packet.starts_with('\0')) return fail(Fault::origin, "the server has ended the binlog");
    return packet.substr(1);
}

bool Session::was_refused() const {
    const auto code = mysql_errno(link_.get());
    return code != 0 && !origins::is_client_error(code);
}

bool Session::has_lost_place() const {
    return mysql_errno(link_.get()) == ER_MASTER_FATAL_ERROR_READING_BINLOG;
}

tl::unexpected<Error> Session::last_error() const {
    return fail(Fault::origin, "{}", mysql_error(link_.get()));
}

Place end_of_log(const std::vector<std::string>& status) {
    return {status[0], static_cast<std::uint64_t>(parse_integer(status[1]).value_or(0))};
}

}  // namespace snowshed::feeds::mysql
