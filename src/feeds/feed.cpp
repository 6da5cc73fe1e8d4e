#include "feeds/feed.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "feeds/make_source.hpp"

namespace snowshed::feeds {
namespace {

using Mode = Start::Mode;

constexpr Duration tick_every = 200ms;
/// After failing twice, a node leaves the lease to the others for this long: they may reach the server.
constexpr Duration sit_out = 1s;

std::string_view in_words(Mode mode) {
    if (mode == Mode::solitary) return "";
    return mode == Mode::shared ? " for every node" : " for this node alone";
}

}  // namespace

Feed::Feed(Node& node, redis::Router* router, FeedSettings settings, Task on_progress)
    : node_(node),
      settings_(std::move(settings)),
      on_progress_(std::move(on_progress)),
      tables_(settings_.rules),
      invalidator_(node.loop(), settings_.rules, settings_.repeat_after,
                   [this](const Target& target, Invalidator::Done done) { send(target, std::move(done)); }),
      bookmark_(Bookmark::parse(node.noted(settings_.name)).value_or(Bookmark{})),
      noted_serial_(bookmark_.serial),
      started_(node.loop().now()),
      last_answer_(started_),
      ticker_(node.loop()),
      threads_(std::make_unique<ThreadPool>("snowshed-feed")) {
    const Database db = router != nullptr ? node.deployment()->url().db : 0;
    if (router != nullptr) lease_.emplace(node.loop(), *router, db, settings_.name);
    source_ = make_source(settings_, tables_.all(), {&node.loop(), router, db});
    ticker_.after(0s, [this] { tick(); });
}

void Feed::stop(Task done) {
    ticker_.cancel();
    resume_at_ = Time::max();
    choose_mode();
    if (!lease_) return done();
    node_.note(settings_.name, bookmark_.to_string());
    lease_->visit(offer(), [done = std::move(done)](const Expected<Lease::Standing>&) { done(); });
}

std::optional<Time> Feed::current_as_of(std::size_t rule) const {
    return std::ranges::count(unseen_rules_, rule, &Target::rule) > 0 ? std::nullopt : shared_as_of_;
}

void Feed::tick() {
    ticker_.after(tick_every, [this] { tick(); });
    choose_mode();
    if (!lease_) return;
    if (std::exchange(noted_serial_, bookmark_.serial) != bookmark_.serial) {
        node_.note(settings_.name, bookmark_.to_string());
    }
    if (std::exchange(is_visiting_, true)) return;
    lease_->visit(offer(), [this, asked = node_.loop().now()](const Expected<Lease::Standing>& standing) {
        is_visiting_ = false;
        if (standing) on_standing(*standing, asked);
    });
}

Lease::Offer Feed::offer() const {
    const bool is_sitting_out = resume_at_ - node_.loop().now() > tick_every;
    if (!holds_lease_) return {.wants_lease = !is_sitting_out};
    return {.wants_lease = !is_sitting_out,
            .bookmark = bookmark_.serial > 0 ? bookmark_.to_string() : "",
            .as_of = is_covered_by(bookmark_) ? shared_as_of_ : std::nullopt,
            .sees_all = unseen_rules_.empty()};
}

void Feed::on_standing(const Lease::Standing& standing, Time asked) {
    last_answer_ = asked;
    holds_lease_ = standing.is_held;
    if (const auto stored = Bookmark::parse(standing.bookmark)) {
        // Redis may have gone back to a snapshot, or failed over.
        if (stored->serial > bookmark_.serial) bookmark_ = *stored;
        if (!holds_lease_ && standing.as_of && is_covered_by(*stored)) {
            on_current(Mode::shared, *standing.as_of,
                       standing.sees_all ? std::vector<Target>{} : whole_rules(settings_.rules));
            has_safe_position_ = true;
        }
        const std::lock_guard lock(saved_mutex_);
        saved_position_ = stored->position;
    }
    choose_mode();
    on_progress_();
}

bool Feed::is_covered_by(const Bookmark& bookmark) const {
    return std::ranges::all_of(settings_.rules, [&](const FedRule& rule) { return bookmark.covers(rule); });
}

void Feed::choose_mode() {
    const auto now = node_.loop().now();
    const bool is_cut_off = now - last_answer_ > Lease::term;
    // During a change of settings, the holder may not know all of this node's rules.
    const bool is_left_out = !holds_lease_ && bookmark_.serial > 0 && !is_covered_by(bookmark_);
    std::optional<Mode> wanted;
    if (holds_lease_) wanted = Mode::shared;
    if (is_cut_off || is_left_out) wanted = Mode::aside;
    if (!lease_) wanted = Mode::solitary;
    if (lease_ && wanted != Mode::aside) own_bookmark_.reset();
    if (now < resume_at_) wanted.reset();
    if (wanted == mode_) return;

    reading_.request_stop();
    mode_ = wanted;
    gauges_.is_reading = false;
    if (wanted) start_reading(*wanted);
}

void Feed::start_reading(Mode mode) {
    if (failures_in_a_row_ == 0) log::info("{}: reading{}", settings_.name, in_words(mode));
    const auto& from = own_bookmark_ ? *own_bookmark_ : bookmark_;
    Batch new_rules;
    for (const auto& rule : settings_.rules) {
        if (from.serial > 0 && !from.covers(rule)) new_rules.targets.push_back(whole_rule(rule.index, rule.pattern));
    }
    reading_ = {};
    const Start start{mode, from.position, reading_.get_token()};
    const Reader::Hooks hooks{
        .on_current =
            [this, mode, stop = start.stop](Time as_of, const std::vector<Target>& unseen_rules) {
                if (stop.stop_requested()) return;
                if (std::exchange(failures_in_a_row_, 0) > 0) log::info("{}: reading again", settings_.name);
                last_failure_.clear();
                gauges_.is_reading = true;
                on_current(mode, as_of, unseen_rules);
                on_progress_();
            },
        .on_safe = [this, mode](const std::string& position) { on_safe(mode, position); },
        .saved_position =
            [this] {
                const std::lock_guard lock(saved_mutex_);
                return saved_position_;
            },
    };
    threads_->submit([this, start, hooks, new_rules] {
        const std::lock_guard lock(source_mutex_);
        if (start.stop.stop_requested()) return;
        Reader reader({settings_, tables_, invalidator_, tallies_}, start, hooks);
        invalidator_.add(new_rules, start.stop);
        const auto ended = source_->read(start, reader);
        node_.loop().post(lifetime_.guard([this, ended, stop = start.stop] {
            if (!ended && !stop.stop_requested()) on_failed(ended.error());
        }));
    });
}

void Feed::on_current(Mode mode, Time as_of, const std::vector<Target>& unseen_rules) {
    as_of_ = std::max(as_of_.value_or(as_of), as_of);
    gauges_.as_of = *as_of_;
    if (mode == Mode::aside) return;
    shared_as_of_ = std::max(shared_as_of_.value_or(as_of), as_of);
    unseen_rules_ = unseen_rules;
}

void Feed::on_safe(Mode mode, const std::string& position) {
    Bookmark moved{.serial = bookmark_.serial, .position = position};
    for (const auto& rule : settings_.rules) moved.rules.push_back(fingerprint(rule));
    if (mode != Mode::shared || moved != bookmark_) ++moved.serial;
    if (mode == Mode::shared) {
        bookmark_ = std::move(moved);
    } else if (mode_.value_or(mode) == mode) {
        own_bookmark_ = std::move(moved);
    }
    if (!std::exchange(has_safe_position_, true)) on_progress_();
}

void Feed::on_failed(const Error& error) {
    ++tallies_.failures;
    if (std::exchange(last_failure_, error.message) != error.message) {
        log::error("{}: cannot read, and keeps trying: {}", settings_.name, error.message);
    }
    resume_at_ = node_.loop().now() + (++failures_in_a_row_ > 1 ? sit_out : tick_every / 2);
    has_failed_ = true;
    choose_mode();
    on_progress_();
}

void Feed::send(const Target& target, Invalidator::Done done) {
    auto& engine = node_.engine();
    const auto& rule = *engine.rules().all()[target.rule];
    Callback<Expected<Written>> on_written{&node_.loop(), [done = std::move(done)](const Expected<Written>& written) {
                                               done(written.map([](const Written&) {}));
                                           }};
    if (target.is_prefix) {
        ++tallies_.prefixes;
        return engine.invalidate_prefix({rule.db, target.text}, std::move(on_written));
    }
    // An earlier rule may take the key.
    const auto owner = engine.rules().find({rule.db, target.text});
    if (owner == nullptr || owner->observe) return on_written(Written{});
    engine.write({.rule = owner, .key = target.text}, std::move(on_written));
}

}  // namespace snowshed::feeds
