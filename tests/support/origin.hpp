#pragma once

#include <deque>
#include <map>
#include <memory>

#include "core/rules/loader.hpp"
#include "support/timeline.hpp"

namespace snowshed::sim {

/// A database that reads its rows when a query begins, which is the worst moment for a cache, and answers later.
class SimulatedOrigin {
public:
    struct Query {
        std::vector<std::string> keys;
        /// Which process asked.
        std::size_t asker = 0;
        LoadId id = 0;
        Time began;
        Time ended = Time::max();
        bool succeeded = false;
    };

    explicit SimulatedOrigin(Timeline& timeline) : thread_(timeline) {}

    [[nodiscard]] std::shared_ptr<Loader> loader(std::size_t batch_limit, std::size_t asker = 0);
    [[nodiscard]] std::size_t loads_of(const std::string& key) const;

    std::map<std::string, std::string> rows;
    Duration latency = 10ms;
    /// How long a query runs on once it has been told to stop.
    Duration cancelling_takes = 1ms;
    bool is_failing = false;
    /// Called as a query begins. It may change the settings above.
    std::function<void(const Query&)> on_query;
    /// Takes the place of `rows`.
    std::function<Loaded(const std::string& key, const Query&)> answer;

    std::deque<Query> queries;

private:
    class OwnLoader;

    void run(std::size_t asker, LoadRequest request, Loader::Done done);

    FakeScheduler thread_;
};

}  // namespace snowshed::sim
