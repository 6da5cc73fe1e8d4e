// The stage for the engine's stories: nodes on a simulated Redis and origin, where each step lets time pass.
#pragma once

#include <gmock/gmock.h>

#include "base/log.hpp"
#include "support/node.hpp"
#include "support/origin.hpp"

namespace snowshed {

/// A read that may still be waiting.
class Reading {
public:
    /// "fresh a", "missing", "shed" and so on; or "waiting".
    [[nodiscard]] std::string text() const {
        if (!*answer_) return "waiting";
        const auto& answer = **answer_;
        return std::string(name_of(answer.outcome)) + (has_value(answer.outcome) ? " " + *answer.bytes : "");
    }
    [[nodiscard]] bool has_ended() const { return answer_->has_value(); }
    [[nodiscard]] const Answer& answer() const { return answer_->value(); }
    [[nodiscard]] auto callback() const {
        return [answer = answer_](const Answer& given) { *answer = given; };
    }

private:
    std::shared_ptr<std::optional<Answer>> answer_ = std::make_shared<std::optional<Answer>>();
};

/// Every node has the read-through rule `item:{id:int}` and the drop-in rule `page:*`, on one origin.
class Fleet : public testing::Test {
protected:
    Fleet() {
        log::set_level(log::Level::off);
        origin.rows = {{"item:1", "a"}, {"item:2", "b"}, {"item:3", "c"}};
    }

    /// Starts the node, or kills it and starts it again, with the settings as they are now.
    void start(std::size_t index = 0) {
        nodes.at(index).reset();
        auto& engine =
            nodes[index]
                .emplace(time, has_redis ? &redis : nullptr, machines[index], Engine::Options{.seed = time.random()})
                .engine;
        const auto shop = engine.add_origin("shop", budget);
        engine.add_rule({.pattern = *KeyPattern::parse("item:{id:int}"),
                         .options = items,
                         .origin = shop,
                         .loader = origin.loader(batch_limit, index)});
        engine.add_rule({.pattern = *KeyPattern::parse("page:*"),
                         .options = pages,
                         .origin = pages_name_origin ? std::optional(shop) : std::nullopt});
        pass(20ms);
    }

    sim::SimulatedNode& node(std::size_t index = 0) {
        if (!nodes.at(index)) start(index);
        return *nodes[index];
    }

    void pass(Duration duration) { time.run_for(duration); }
    void cut_off(std::size_t index, Duration duration) { machines.at(index).path.cut_until = time.now() + duration; }

    Reading begin_get(const std::string& key, std::size_t index = 0,
                      const std::shared_ptr<Client>& client = std::make_shared<Client>()) {
        Reading reading;
        node(index).get(key, client, reading.callback());
        return reading;
    }

    std::string end_of(const Reading& reading) {
        time.run_until([&] { return reading.has_ended(); });
        return reading.text();
    }

    /// Also lets the pushes arrive.
    std::string get(const std::string& key, std::size_t index = 0,
                    const std::shared_ptr<Client>& client = std::make_shared<Client>()) {
        auto text = end_of(begin_get(key, index, client));
        pass(1ms);
        return text;
    }

    /// "applied", "queued", or the error.
    std::string write(Write request, std::size_t index = 0) {
        request.rule = &node(index).rule_of(request.key);
        return ending_of([&](auto done) { node(index).engine.write(std::move(request), std::move(done)); });
    }
    std::string invalidate_prefix(const std::string& prefix, std::size_t index = 0) {
        return ending_of([&](auto done) { node(index).engine.invalidate_prefix({0, prefix}, std::move(done)); });
    }
    std::string del(const std::string& key, std::size_t index = 0) { return write({.key = key}, index); }

    std::string ending_of(const std::function<void(Callback<Expected<Written>>)>& begin) {
        std::string ending;
        begin({.call = [&](const Expected<Written>& written) {
            ending = !written ? written.error().message : written->is_queued ? "queued" : "applied";
        }});
        time.run_until([&] { return !ending.empty(); });
        return ending;
    }

    std::string in_redis(const std::string& key) {
        const auto found = redis.get(key);
        return found.bytes ? *found.bytes : "nothing";
    }

    CacheOptions items{.ttl = 60s, .jitter = 0};
    CacheOptions pages;
    OriginOptions budget;
    std::size_t batch_limit = 100;
    bool has_redis = true;
    bool pages_name_origin = true;

    sim::Timeline time;
    std::array<sim::Machine, 2> machines;
    sim::SimulatedRedis redis{time};
    sim::SimulatedOrigin origin{time};
    std::array<std::optional<sim::SimulatedNode>, 2> nodes;
};

}  // namespace snowshed
