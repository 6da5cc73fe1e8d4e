#include "origins/sql/backend.hpp"

#include <atomic>

#include "base/log.hpp"
#include "base/text.hpp"
#include "origins/backend/pool.hpp"
#include "origins/sql/ids.hpp"
#include "origins/sql/query.hpp"
#include "origins/sql/values.hpp"

namespace snowshed::origins::sql {
namespace {

using Cause = Failure::Cause;

class Connections {
public:
    Connections(Driver driver, Millis timeout) : driver_(std::move(driver)), timeout_(timeout) {}

    [[nodiscard]] const Driver& driver() const { return driver_; }
    void retire() { idle_.retire(); }

    Result run(const std::string& sql, std::span<const Argument> arguments, Wait& wait) {
        if (wait.is_over()) return failure(Cause::query);
        auto connection = idle_.take();
        while (connection && connection->is_stale()) connection = idle_.take();
        if (connection) {
            // The server may have closed it a moment ago, or from behind a proxy that has not passed that on.
            auto result = run_on(std::move(connection), sql, arguments, wait);
            if (result || result.error().cause != Cause::connection || wait.is_over()) return result;
        }
        auto fresh = driver_.connect(wait, timeout_);
        if (!fresh) return failure(Cause::connection, fresh.error().message);
        return run_on(std::move(*fresh), sql, arguments, wait);
    }

private:
    Result run_on(std::unique_ptr<Connection> connection, const std::string& sql, std::span<const Argument> arguments,
                  Wait& wait) {
        wait.cancel_with([&](Time by) { connection->cancel(by); });
        auto result = connection->run(sql, arguments, wait);
        wait.cancel_with(nullptr);
        // A cancelled query can still succeed, with wrong rows: SLEEP() just returns early. And a cancel that is
        // still on its way would hit the connection's next query.
        if (wait.is_over()) return failure(Cause::connection);
        if (result || result.error().cause == Cause::query || result.error().cause == Cause::data) {
            idle_.put(std::move(connection));
        }
        return result;
    }

    Driver driver_;
    Millis timeout_;
    Pool<Connection> idle_;
};

class QueryFetcher final : public Fetcher {
public:
    QueryFetcher(Connections& connections, const KeyPattern& pattern, const Source& source, Query query)
        : connections_(connections),
          pattern_(pattern),
          query_(std::move(query)),
          values_{pattern.placeholders(), source.value, source.all_rows, query_.is_batched()} {}

    [[nodiscard]] std::size_t batch_limit() const override { return query_.batch_limit(); }

    LoadResult fetch(std::span<const std::string> keys, Wait& wait) override {
        if (keys.empty() || keys.size() > batch_limit()) return fail(Fault::input, "a batch of {} keys", keys.size());
        std::vector<KeyParts> parts(keys.size(), KeyParts(pattern_.placeholders().size()));
        for (std::size_t i = 0; i < keys.size(); ++i) {
            if (!pattern_.match(keys[i], parts[i])) return fail(Fault::input, "a key does not match its rule");
        }
        const auto& statement = query_.statement_for(keys.size());
        std::vector<Argument> arguments;
        for (const auto& slot : statement.slots) {
            const auto part = parts[std::min(slot.key, keys.size() - 1)][slot.placeholder];
            arguments.push_back(is_integer(slot) ? Argument(*parse_integer(part)) : Argument(part));
        }
        const auto table = connections_.run(statement.text, arguments, wait);
        if (table) {
            auto loaded = values_.read(*table, parts);
            if (loaded.front().state == Loaded::State::alias && !warned_of_alias_.test_and_set()) {
                log::warning("rule {}: a key is spelled otherwise than its row, so its value is never stored",
                             pattern_.text());
            }
            return loaded;
        }

        const auto& [cause, message] = table.error();
        if (cause == Cause::query || cause == Cause::connection) return fail(Fault::origin, "{}", message);
        if (keys.size() > 1) return std::vector<Loaded>(keys.size(), {Loaded::State::undecided});
        return std::vector{cause == Cause::too_large ? too_large() : bad_key(message)};
    }

    Expected<void> check(Wait& wait) override {
        // No text would suit a column of every type, but NULL does.
        const auto& statement = query_.statement_for(1);
        std::vector<Argument> arguments;
        arguments.reserve(statement.slots.size());
        for (const auto& slot : statement.slots) {
            arguments.push_back(is_integer(slot) ? Argument(std::int64_t{0}) : Argument(nullptr));
        }
        const auto table = connections_.run(statement.text, arguments, wait);
        if (table) return values_.check(*table);
        return fail(Fault::origin, "{}",
                    table.error().cause == Cause::too_large ? too_large().bytes : table.error().message);
    }

private:
    [[nodiscard]] bool is_integer(const Statement::Slot& slot) const {
        return pattern_.placeholders()[slot.placeholder].is_integer;
    }

    Connections& connections_;
    KeyPattern pattern_;
    Query query_;
    Values values_;
    std::atomic_flag warned_of_alias_;
};

class SqlBackend final : public Backend {
public:
    SqlBackend(Driver driver, Millis timeout) : connections_(std::move(driver), timeout) {}

    OrSettingFault<std::unique_ptr<Fetcher>> fetcher(const KeyPattern& pattern, const Source& source) override {
        if (!source.path.empty()) return bad_setting("path", "a path needs an HTTP origin; a database takes a query");
        if (source.query.empty()) return bad_setting("query", "a rule that loads from a database needs a query");
        auto query = Query::parse(source.query, pattern, source.all_rows, connections_.driver().dialect);
        if (!query) return bad_setting("query", "{}", query.error().message);
        return std::make_unique<QueryFetcher>(connections_, pattern, source, std::move(*query));
    }

    void retire() override { connections_.retire(); }

    Expected<std::string> check(Wait& wait) override {
        const auto& driver = connections_.driver();
        return driver.connect(wait, Millis(wait.millis_left())).map([&](const auto& connection) {
            return connection->server() + (driver.uses_tls ? ", over TLS" : "");
        });
    }

    Expected<void> list(const KeyPattern& pattern, const std::string& query, const TakeKey& take, Wait& wait) override {
        // A connection of its own, since a list that is cut short leaves it unusable.
        Wait connecting(Clock::now() + 5s);
        const auto connection = connections_.driver().connect(connecting, Millis(wait.millis_left()));
        if (!connection) return fail(Fault::origin, "{}", connection.error().message);
        Ids ids(pattern, take);
        (*connection)->sink = [&](const Table& table, const Row& row) { return ids.add(table, row); };
        wait.cancel_with([&](Time by) { (*connection)->cancel(by); });
        const auto table = (*connection)->run(query, {}, wait);
        wait.cancel_with(nullptr);
        if (const auto& ending = ids.ending()) return *ending;
        if (!table || wait.is_over()) return fail(Fault::origin, "{}", table ? "" : table.error().message);
        return ids.find_columns(*table);
    }

private:
    Connections connections_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Driver driver, Millis timeout) {
    return std::make_unique<SqlBackend>(std::move(driver), timeout);
}

}  // namespace snowshed::origins::sql
