#include "redis/probe.hpp"

#include <algorithm>
#include <future>
#include <list>

#include "base/text.hpp"
#include "redis/finder.hpp"
#include "redis/tracker.hpp"

namespace snowshed::redis {
namespace {

constexpr Duration probe_patience = 2s;

class Probe {
public:
    Probe(net::Loop& loop, Directory& directory, std::promise<Expected<std::string>>& verdict)
        : loop_(loop),
          directory_(directory),
          verdict_(verdict),
          finder_(Finder::start(loop, directory,
                                [this](const Expected<ShardMap>& map) { on_found(map.and_then(require_whole)); })) {}

private:
    void on_found(const Expected<ShardMap>& map) {
        if (!pipelines_.empty()) return;
        if (!map) return conclude(fail(map.error()));
        for (const auto& primary : map->primaries) examine(primary);
    }

    void examine(const net::Endpoint& primary) {
        auto greeting = directory_.greeting("check");
        greeting.db = directory_.url().db;
        greeting.needs_primary = true;
        Pipeline::Hooks hooks{.on_ready = [this](const Welcome& welcome) {
            product_ = fmt::format("{} {}", welcome.product, welcome.version);
        }};
        auto& pipeline = pipelines_.emplace_back(loop_, directory_.target(primary), std::move(greeting), probe_patience,
                                                 std::move(hooks));
        require(pipeline, "PING", resp::command({"PING"}), is_any_error);
        require(pipeline, "CLIENT TRACKING", tracking_command({std::string(own_prefix)}), is_any_error);
        require(pipeline, "EVAL", resp::command({"EVAL", "return 1", "0"}), is_any_error);
        // A script has its user's rights, and these are what ours call. On an absent key they change nothing.
        const auto key = fmt::format("{}check", own_prefix);
        for (const std::string_view name : {"GET", "PTTL", "EXISTS", "DEL", "UNLINK"}) {
            require(pipeline, name, resp::command({name, key}), is_forbidden);
        }
        require(pipeline, "SET", resp::command({"SET", key, "", "XX"}), is_forbidden);
        require(pipeline, "PEXPIRE", resp::command({"PEXPIRE", key, "1"}), is_forbidden);
        require(pipeline, "TIME", resp::command({"TIME"}), is_forbidden);
        require(pipeline, "SCAN", resp::command({"SCAN", "0", "COUNT", "1"}), is_forbidden);
    }

    static bool is_any_error(const resp::Reply& reply) { return reply.is_error(); }

    /// By an ACL or by rename-command. Redis checks those before the key's slot, its memory and its replicas.
    static bool is_forbidden(const resp::Reply& reply) {
        return reply.is_error("NOPERM") || (reply.is_error() && reply.text().starts_with("ERR unknown command"));
    }

    void require(Pipeline& pipeline, std::string_view name, const std::string& command,
                 bool (*is_refusal)(const resp::Reply&)) {
        ++unanswered_;
        pipeline.send(command, [this, &pipeline, name, is_refusal](const Expected<resp::Reply>& reply) {
            if (!reply) return conclude(fail(reply.error()));
            if (is_refusal(*reply)) {
                const auto cause = fmt::format("it refused {}: {}", name, printable(reply->text()));
                return conclude(fail(server_error(pipeline.server(), Fault::redis, cause)));
            }
            if (--unanswered_ == 0) conclude(describe());
        });
    }

    [[nodiscard]] std::string describe() const {
        const auto& url = directory_.url();
        const auto address = printable(pipelines_.front().server().to_string());
        if (url.mode == Url::Mode::standalone) return fmt::format("{}, standalone, at {}", product_, address);
        if (url.mode == Url::Mode::sentinel) {
            return fmt::format("{} at {}, which Sentinel names as \"{}\"", product_, address,
                               printable(url.primary_name));
        }
        return fmt::format("{}, a Cluster of {} shard{}", product_, pipelines_.size(),
                           pipelines_.size() == 1 ? "" : "s");
    }

    void conclude(Expected<std::string> verdict) {
        if (!std::exchange(concluded_, true)) verdict_.set_value(std::move(verdict));
    }

    net::Loop& loop_;
    Directory& directory_;
    std::promise<Expected<std::string>>& verdict_;
    std::list<Pipeline> pipelines_;
    std::size_t unanswered_ = 0;
    std::string product_;
    bool concluded_ = false;
    std::unique_ptr<Finder> finder_;
};

}  // namespace

Expected<std::string> probe(const Url& url) {
    const auto directory = Directory::open(url, "probe");
    if (!directory) return fail(directory.error());
    std::promise<Expected<std::string>> promise;
    auto verdict = promise.get_future();
    net::LoopThread thread("probe");
    std::optional<Probe> running;
    thread.call([&] { running.emplace(thread.loop(), **directory, promise); });
    verdict.wait();
    thread.call([&] { running.reset(); });
    return verdict.get();
}

}  // namespace snowshed::redis
