#include "feeds/reader.hpp"

#include "base/log.hpp"

namespace snowshed::feeds {

void Reader::on_changes(const Changes& changes) {
    ++parts_.tallies.messages;
    Batch batch;
    for (const auto& change : changes) parts_.tables.add_targets(change, batch.targets);
    if (!batch.targets.empty()) parts_.invalidator.add(std::move(batch), start_.stop);
}

void Reader::on_key(std::string_view key) {
    Batch batch;
    for (const auto& rule : parts_.settings.rules) {
        if (rule.pattern.matches(key)) batch.targets.push_back({rule.index, false, std::string(key)});
    }
    if (batch.targets.empty()) return on_bad_message("it is no key of the feed's rules");
    ++parts_.tallies.messages;
    parts_.invalidator.add(std::move(batch), start_.stop);
}

void Reader::on_bad_message(std::string_view why) {
    ++parts_.tallies.messages;
    ++parts_.tallies.bad_messages;
    if (may_complain()) log::warning("{}: passing over a bad message: {}", parts_.settings.name, why);
}

void Reader::on_gap(std::string_view why) {
    const bool is_first_start = start_.position.empty() && why == no_position;
    // Memory is empty, and what Redis holds is the concern of the lease's holder.
    if (is_first_start && start_.mode == Start::Mode::aside) return;
    ++parts_.tallies.gaps;
    log::write(is_first_start ? log::Level::info : log::Level::warning,
               fmt::format("{}: a gap, so its rules are invalidated: {}", parts_.settings.name, why));
    parts_.invalidator.add({whole_rules(parts_.settings.rules)}, start_.stop);
}

void Reader::on_position(std::string position) {
    parts_.invalidator.add({.on_safe = [hook = hooks_.on_safe, position = std::move(position)] { hook(position); }},
                           start_.stop);
}

void Reader::on_current(Time as_of, const std::vector<std::size_t>& unseen_tables) {
    std::vector<Target> unseen;
    for (const auto table : unseen_tables) parts_.tables.add_targets({table}, unseen);
    if (!unseen.empty() && may_complain()) {
        log::warning("{}: changes to {} cannot be seen; `snowshed check` says why", parts_.settings.name,
                     parts_.tables.all()[unseen_tables.front()].full_name());
    }
    parts_.invalidator.add({.on_current = [hook = hooks_.on_current, as_of, unseen] { hook(as_of, unseen); }},
                           start_.stop);
}

bool Reader::may_complain() {
    const auto now = Clock::now();
    if (now < next_complaint_) return false;
    next_complaint_ = now + 1min;
    return true;
}

}  // namespace snowshed::feeds
