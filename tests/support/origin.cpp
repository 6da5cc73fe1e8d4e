#include "support/origin.hpp"

#include <algorithm>

namespace snowshed::sim {

class SimulatedOrigin::OwnLoader final : public Loader {
public:
    OwnLoader(SimulatedOrigin& origin, std::size_t batch_limit, std::size_t asker)
        : origin_(origin), batch_limit_(batch_limit), asker_(asker) {}

    [[nodiscard]] std::size_t batch_limit() const override { return batch_limit_; }
    void load(LoadRequest request, Done done) override { origin_.run(asker_, std::move(request), std::move(done)); }

private:
    SimulatedOrigin& origin_;
    std::size_t batch_limit_;
    std::size_t asker_;
};

std::shared_ptr<Loader> SimulatedOrigin::loader(std::size_t batch_limit, std::size_t asker) {
    return std::make_shared<OwnLoader>(*this, batch_limit, asker);
}

std::size_t SimulatedOrigin::loads_of(const std::string& key) const {
    std::size_t loads = 0;
    for (const auto& query : queries) loads += static_cast<std::size_t>(std::ranges::count(query.keys, key));
    return loads;
}

void SimulatedOrigin::run(std::size_t asker, LoadRequest request, Loader::Done done) {
    auto& query = queries.emplace_back(Query{std::move(request.keys), asker, request.id, thread_.now()});
    if (on_query) on_query(query);
    LoadResult result;
    for (const auto& key : query.keys) {
        const auto row = rows.find(key);
        result->push_back(answer              ? answer(key, query)
                          : row == rows.end() ? Loaded{}
                                              : Loaded{Loaded::State::value, row->second});
    }
    if (is_failing) result = fail(Fault::origin, "the database is down");

    const auto end = [this, &query, done = std::move(done)](const LoadResult& ending) {
        if (query.ended != Time::max()) return;
        query.ended = thread_.now();
        query.succeeded = ending.has_value();
        done(ending);
    };
    const auto on_stop = std::make_shared<std::stop_callback<Task>>(request.stop, [this, end] {
        thread_.after(cancelling_takes, [end] { end(fail(Fault::timeout, "the query was cancelled")); });
    });
    thread_.after(latency, [end, on_stop, result = std::move(result)] { end(result); });
}

}  // namespace snowshed::sim
