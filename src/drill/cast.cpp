#include "drill/cast.hpp"

#include <thread>

#include "resp/writer.hpp"

namespace snowshed::drill {

Cast::Cast(const Scenario& scenario, const Contender& contender, Database& database, std::stop_token stop)
    : name_(contender.name), stop_(std::move(stop)), stage_{redis_, database} {
    while (fleet_.size() < scenario.limits.nodes) fleet_.emplace_back(contender, stage_, scenario);
}

std::vector<std::uint16_t> Cast::ports() const {
    std::vector<std::uint16_t> ports(fleet_.size());
    std::ranges::transform(fleet_, ports.begin(), &Node::port);
    return ports;
}

Ids Cast::read(lab::RedisClient& client, Ids ids) const {
    Ids early;
    wait_for("goes on refusing reads", [&] {
        std::string requests;
        for (const auto id : ids) write_get(requests, id);
        client.send(requests);
        for (const auto id : std::exchange(ids, {})) {
            const auto frame = client.receive().frame;
            const auto ending = judge(id, frame);
            if (ending == Ending::wrong) {
                throw std::runtime_error(fmt::format("{} gave a wrong value for row {}: {:.200}", name_, id, frame));
            }
            if (ending == Ending::refused) ids.push_back(id);
            if (ending == Ending::early_value) early.push_back(id);
        }
        return ids.empty();
    });
    return early;
}

std::size_t Cast::remove(const Ids& ids) const {
    constexpr std::size_t at_once = 100;
    lab::RedisClient client(fleet_.back().port());
    std::size_t refused = 0;
    for (std::size_t first = 0; first < ids.size(); first += at_once) {
        const auto last = std::min(first + at_once, ids.size());
        std::string requests;
        for (auto at = first; at < last; ++at) requests += resp::command({"DEL", key_of(ids[at])});
        client.send(requests);
        for (auto at = first; at < last; ++at) refused += client.receive().is_error();
    }
    return refused;
}

void Cast::wait_until(Time end) {
    for (auto now = Clock::now(); now < end; now = Clock::now()) {
        check_stop();
        for (auto& node : fleet_) {
            auto* const process = node.process();
            if (process == nullptr) continue;
            process->expect_running();
            const auto resident = lab::resident_bytes_of(process->id());
            const auto before = resident_before_.try_emplace(process->id(), resident).first->second;
            memory_growth_ = std::max(memory_growth_.value_or(0), resident - std::min(resident, before));
        }
        std::this_thread::sleep_until(std::min(end, now + 50ms));
    }
}

void Cast::wait_for(std::string_view what, const std::function<bool()>& condition) const {
    const auto holds = [&] {
        check_stop();
        return condition();
    };
    if (!lab::eventually(holds)) throw std::runtime_error(fmt::format("{} {}", name_, what));
}

void Cast::check_stop() const {
    if (stop_.stop_requested()) throw std::runtime_error("interrupted");
}

}  // namespace snowshed::drill
