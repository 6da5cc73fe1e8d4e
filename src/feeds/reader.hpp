#pragma once

#include <atomic>

#include "feeds/invalidator.hpp"
#include "feeds/source/source.hpp"

namespace snowshed::feeds {

struct Tallies {
    std::atomic<std::uint64_t> messages = 0;
    std::atomic<std::uint64_t> bad_messages = 0;
    std::atomic<std::uint64_t> gaps = 0;
    std::atomic<std::uint64_t> prefixes = 0;
    std::atomic<std::uint64_t> failures = 0;
};

/// The sink of one spell of reading: it makes keys of the changes. Used on the source's thread.
class Reader final : public Sink {
public:
    /// The first two are called on the invalidator's thread, when it is true of what has been acknowledged.
    struct Hooks {
        std::function<void(Time as_of, const std::vector<Target>& unseen_rules)> on_current;
        std::function<void(const std::string& position)> on_safe;
        std::function<std::string()> saved_position;
    };
    struct Parts {
        const FeedSettings& settings;
        const WatchedTables& tables;
        Invalidator& invalidator;
        Tallies& tallies;
    };

    Reader(const Parts& parts, Start start, Hooks hooks)
        : parts_(parts), start_(std::move(start)), hooks_(std::move(hooks)) {}

    void on_changes(const Changes& changes) override;
    void on_key(std::string_view key) override;
    void on_bad_message(std::string_view why) override;
    void on_gap(std::string_view why) override;
    void on_position(std::string position) override;
    void on_current(Time as_of, const std::vector<std::size_t>& unseen_tables) override;
    std::string saved_position() override { return hooks_.saved_position(); }

private:
    /// Lets a complaint through now and then.
    [[nodiscard]] bool may_complain();

    Parts parts_;
    Start start_;
    Hooks hooks_;
    Time next_complaint_{};
};

}  // namespace snowshed::feeds
