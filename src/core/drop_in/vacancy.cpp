#include "core/drop_in/vacancy.hpp"

#include <algorithm>

namespace snowshed {

void Vacancy::forget_old_grants(Time now) {
    // A flag that is polled and never set would otherwise gather them without end.
    constexpr std::size_t most_grants = 1024;
    while (!grants.empty() && (now - grants.front()->at > Store::mark_lasts || grants.size() > most_grants)) {
        grants.pop_front();
    }
    if (grants.empty() || now > taint_until) taint = Taint::none;
    if (grants.empty()) has_unrecorded = false;
}

void Vacancy::start_afresh() {
    lease.reset();
    unfilled_since.reset();
    hollow_until = {};
}

bool Vacancy::end_wait(unsigned wait) {
    if (wait != waits) return false;
    ++waits;
    is_busy = false;
    if_late = nullptr;
    wake.cancel();
    return true;
}

void Vacancy::disturb_grants() {
    for (auto grant = grants.rbegin(); grant != grants.rend() && !(*grant)->is_disturbed; ++grant)
        (*grant)->is_disturbed = true;
}

void Vacancy::excuse_grants(bool was_flushed) {
    has_unrecorded = !grants.empty();
    for (const auto& grant : grants) {
        if (was_flushed ? grant->client->has_left.load() : !grant->is_disturbed) grant->recorded_at = {};
    }
}

void Vacancy::taint_grants(Taint how) {
    if (grants.empty()) return;
    disturb_grants();
    taint = how;
    taint_until = grants.back()->at + Store::mark_lasts;
}

std::shared_ptr<Grant> Vacancy::end_grant(const Client* client) {
    if (grants.empty()) return nullptr;
    // The newest, so that one which is never filled grows old and is forgotten.
    auto own =
        std::find_if(grants.rbegin(), grants.rend(), [&](const auto& each) { return each->client.get() == client; });
    if (own == grants.rend())
        own = std::find_if(grants.rbegin(), grants.rend(),
                           [](const auto& each) { return each->client->has_left.load(); });
    if (own == grants.rend()) own = grants.rbegin();
    auto grant = std::move(*own);
    grants.erase(std::next(own).base());
    return grant;
}

}  // namespace snowshed
