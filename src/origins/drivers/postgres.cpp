// PostgreSQL, through libpq's asynchronous calls. Statements are unnamed: that is one round trip as well, leaves no
// plan to go stale, and works through a pooler.
#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>
#include <tuple>

#include "origins/drivers/drivers.hpp"
#include "origins/drivers/postgres_cells.hpp"
#include "origins/drivers/postgres_link.hpp"

namespace snowshed::origins {
namespace {

using namespace sql;
using Cause = Failure::Cause;

// A loose match is reported by the notice that an empty text-search query raises.
constexpr std::string_view loose_match_source = "parse_tsquery";
constexpr Dialect postgres_dialect{
    .syntax = Dialect::Syntax::postgres,
    .spelled_otherwise = R"(CAST({0} AS text) COLLATE "C" <> CAST({1} AS text))",
    .report_loose_match = "numnode(CAST(left(CAST({0} AS text), 0) AS tsquery)) = 0",
};

constexpr Oid inferred = 0;
constexpr Oid int4 = 23;
constexpr Oid int8 = 20;

/// Arguments as libpq takes them. An integer gets the type that it would have as a literal.
struct Parameters {
    explicit Parameters(std::span<const Argument> arguments) {
        texts.reserve(arguments.size());
        for (const auto& argument : arguments) {
            const auto* const number = std::get_if<std::int64_t>(&argument);
            const auto* const text = std::get_if<std::string_view>(&argument);
            types.push_back(number == nullptr ? inferred : std::in_range<std::int32_t>(*number) ? int4 : int8);
            if (number != nullptr) texts.push_back(std::to_string(*number));
            if (text != nullptr) texts.emplace_back(*text);
            values.push_back(number != nullptr || text != nullptr ? texts.back().c_str() : nullptr);
        }
    }

    std::vector<std::string> texts;
    std::vector<const char*> values;
    std::vector<Oid> types;
};

class PostgresConnection final : public Connection {
public:
    Expected<void> open(const Url& url, Wait& wait) {
        auto link = connect_postgres(url, wait);
        if (!link) return fail(link.error());
        connection_ = std::move(*link);
        const auto on_notice = [](void* flag, const PGresult* notice) {
            if (error_field(notice, PG_DIAG_SOURCE_FUNCTION) == loose_match_source) *static_cast<bool*>(flag) = true;
        };
        PQsetNoticeReceiver(pg(), on_notice, &matched_loosely_);
        // Without this, a query whose cancel is lost runs on after its connection is closed. Not every platform has it.
        if (PQserverVersion(pg()) >= 140000) std::ignore = set("SET client_connection_check_interval = 250", wait);
        // These are the defaults, so they do no harm on a session that a pooler lends to others.
        return set("SET DateStyle = ISO; SET client_min_messages = notice; SET extra_float_digits = 1", wait);
    }

    std::string server() override {
        const auto version = PQserverVersion(pg());
        return fmt::format("PostgreSQL {}.{}", version / 10000, version % 10000);
    }

    bool is_stale() override { return has_input(PQsocket(pg())); }

    Result run(const std::string& sql, std::span<const Argument> arguments, Wait& wait) override {
        const Parameters parameters(arguments);
        // libpq would cut the key short, and find another key's row.
        if (std::ranges::any_of(parameters.texts, [](const auto& text) { return text.find('\0') != text.npos; })) {
            return failure(Cause::data, "PostgreSQL cannot take a key that holds a zero byte");
        }
        matched_loosely_ = false;
        has_bigint_ = std::ranges::count(parameters.types, int8) > 0;
        if (PQsendQueryParams(pg(), sql.c_str(), static_cast<int>(arguments.size()), parameters.types.data(),
                              parameters.values.data(), nullptr, nullptr, 0) == 0) {
            return failure(Cause::connection, last_error(pg()));
        }
        PQsetSingleRowMode(pg());
        return read(wait);
    }

    // PQcancel waits without limit for a frozen server, so it gets a thread that nobody joins: one at a time.
    void cancel(Time /*by*/) override {
        if (cancelling_.valid() && cancelling_.wait_for(0s) != std::future_status::ready) return;
        std::packaged_task<void()> send([request = std::shared_ptr<PGcancel>(PQgetCancel(pg()), PQfreeCancel)] {
            std::array<char, 256> ignored{};
            PQcancel(request.get(), ignored.data(), ignored.size());
        });
        cancelling_ = send.get_future();
        try {
            std::thread(std::move(send)).detach();
        } catch (const std::system_error&) {
            cancelling_ = {};
        }
    }

private:
    PGconn* pg() { return connection_.get(); }

    Expected<void> set(const char* statements, Wait& wait) {
        if (PQsendQuery(pg(), statements) == 0) return fail(Fault::origin, "{}", last_error(pg()));
        if (const auto done = read(wait); !done) return fail(Fault::origin, "{}", done.error().message);
        return {};
    }

    Result read(Wait& wait) {
        Result result = Table{.sink = sink};
        while (await_reply(pg(), wait)) {
            const PostgresReply reply(PQgetResult(pg()), PQclear);
            if (!reply) {
                if (PQtransactionStatus(pg()) != PQTRANS_IDLE) break;
                if (result) result->matched_loosely = matched_loosely_;
                return result;
            }
            const auto status = PQresultStatus(reply.get());
            if (status != PGRES_SINGLE_TUPLE && status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
                result = failure_of(reply.get());
                if (result.error().cause == Cause::connection) return result;
            } else if (result && !add_rows(reply.get(), *result)) {
                return failure(Cause::too_large);
            }
        }
        return failure(Cause::connection, last_error(pg()));
    }

    static bool add_rows(const PGresult* reply, Table& table) {
        const int columns = PQnfields(reply);
        for (auto i = static_cast<int>(table.columns.size()); i < columns; ++i) {
            table.columns.emplace_back(PQfname(reply, i));
        }
        if (PQntuples(reply) == 0) return true;
        Row row;
        for (int i = 0; i < columns; ++i) {
            const std::string_view text(PQgetvalue(reply, 0, i), static_cast<std::size_t>(PQgetlength(reply, 0, i)));
            if (text.size() > largest_result) return false;
            row.push_back(PQgetisnull(reply, 0, i) != 0 ? Cell() : postgres_cell(PQftype(reply, i), text));
        }
        return table.add(std::move(row));
    }

    tl::unexpected<Failure> failure_of(const PGresult* reply) {
        const auto state = error_field(reply, PG_DIAG_SQLSTATE);
        if (state.empty()) return failure(Cause::connection, last_error(pg()));
        auto cause = Cause::query;
        // A function that takes an integer is "undefined" for a key that needs a bigint.
        if (state.starts_with("21") || state.starts_with("22") || (state == "42883" && has_bigint_))
            cause = Cause::data;
        if (error_field(reply, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") cause = Cause::connection;
        return failure(cause, std::string(error_field(reply, PG_DIAG_MESSAGE_PRIMARY)));
    }

    bool matched_loosely_ = false;
    bool has_bigint_ = false;
    PostgresLink connection_{nullptr, PQfinish};
    std::future<void> cancelling_;
};

}  // namespace

Driver postgres_driver(const Url& url) {
    return {.dialect = postgres_dialect,
            .uses_tls = url.tls.has_value(),
            .connect = [url](Wait& wait, Millis /*longest_query*/) -> Expected<std::unique_ptr<Connection>> {
                auto connection = std::make_unique<PostgresConnection>();
                if (const auto opened = connection->open(url, wait); !opened) return fail(opened.error());
                return connection;
            }};
}

}  // namespace snowshed::origins
