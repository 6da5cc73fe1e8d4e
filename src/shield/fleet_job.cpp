#include "shield/fleet_job.hpp"

#include "base/random.hpp"
#include "core/state/context.hpp"
#include "shield/waiting.hpp"

namespace snowshed {
namespace {

constexpr Millis lease_lasts = 10s;

}  // namespace

FleetJob::Turn FleetJob::take(const std::stop_token& stop) {
    using State = Store::Found::State;
    auto* const store = node_.store();
    if (store == nullptr) return Turn::mine;
    const Store::Claim claim{.token = Random::fresh_seed() | 1U, .lease = lease_lasts, .good_up_to = for_ever};
    const auto found = await<Expected<Store::Found>>(stop, [&](auto done) {
        node_.loop().post([store, key = key_, claim, done] { store->claim(key.view(), claim, done); });
    });
    if (!found || !*found) return Turn::mine;
    if ((*found)->state == State::granted) token_ = claim.token;
    held_at_ = Clock::now();
    return (*found)->state == State::value    ? Turn::done
           : (*found)->state == State::leased ? Turn::elsewhere
                                              : Turn::mine;
}

void FleetJob::hold() {
    if (token_ == 0 || Clock::now() - held_at_ < 1s) return;
    held_at_ = Clock::now();
    node_.loop().post(
        [store = node_.store(), key = key_, token = token_] { store->renew(key.view(), token, lease_lasts); });
}

void FleetJob::conclude(Store::Conclusion::Kind kind, Millis lasts) {
    if (token_ == 0) return;
    const Store::Conclusion conclusion{
        .token = std::exchange(token_, 0), .kind = kind, .bytes = "done", .lasts = lasts};
    node_.loop().post([store = node_.store(), key = key_, conclusion] {
        store->conclude(key.view(), conclusion, [](const Expected<bool>&) {});
    });
}

}  // namespace snowshed
