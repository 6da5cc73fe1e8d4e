// Promises 3 to 7: what the clients were told. Each case that is let off is a limit stated in docs/promises.md.
#include <algorithm>

#include "history/history.hpp"

namespace snowshed::sim {
namespace {

using Read = History::Read;
using Source = History::Source;
using Write = History::Write;
using enum Trouble;

constexpr auto losses = {redis_restart, failover};
constexpr auto breaks_contact = {cut, slow, crash, freeze, misled, redis_frozen, redis_restart, failover};
constexpr auto delays_payment = {cut,    slow,         reset,         crash,    freeze,
                                 misled, redis_frozen, redis_restart, failover, writes_limited};
/// How long a node is given to reconnect and to pay its debts, and how long the others then have to hear of it.
constexpr Duration to_pay = 1s;
constexpr Duration to_hear = 1s;

class Checker {
public:
    Checker(const Setup& setup, const History& history) : setup_(setup), history_(history), writes_(setup.keys.size()) {
        for (const auto& write : history.writes) {
            check_ending(write);
            if (write.binds) writes_[write.key].push_back(&write);
        }
    }

    void check(const Read& read) const {
        check_ending(read);
        const auto& answer = read.answer;
        const bool is_nil = answer.outcome == Outcome::missing && setup_.is_drop_in(read.key);
        if (read.ended == never || is_error(answer.outcome) || is_nil) return;
        if (answer.outcome == Outcome::fallback) {
            if (*answer.bytes != setup_.cache_of(read.key).options.fallback)
                throw broken(6, read, "a strange fallback");
            return;
        }
        // The same bytes may have been read several times. One reading that could rightly be served is enough.
        auto worst = broken(answer.bytes ? 6 : 7, read, "which the origin never said");
        const auto& sources = history_.sources[read.key];
        for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
            const bool is_same = answer.bytes ? source->bytes == *answer.bytes : !source->bytes;
            if (!is_same || source->began > read.ended) continue;
            auto fault = find_fault(read, *source);
            if (!fault) return;
            if (worst.promise >= 6) worst = std::move(*fault);
        }
        worst.story = describe(read) + worst.story;
        throw worst;
    }

private:
    [[nodiscard]] std::size_t node_of(std::size_t process) const { return history_.processes[process].node; }

    [[nodiscard]] static Violation broken(int promise, const Read& /*read*/, std::string why) {
        return {promise, std::move(why)};
    }

    [[nodiscard]] std::string describe(const Read& read) const {
        return fmt::format("GET {} on node {} from {:.4f} to {:.4f} is {} {}: ", setup_.keys[read.key].name,
                           node_of(read.process), seconds_of(read.began), seconds_of(read.ended),
                           name_of(read.answer.outcome), read.answer.bytes ? *read.answer.bytes : "");
    }

    [[nodiscard]] bool is_late(std::size_t process, Time began, Time ended, Duration allowed) const {
        const auto deadline = began + allowed + setup_.slack;
        if (std::min(ended, history_.processes[process].died) <= deadline) return false;
        return ended == never && history_.processes[process].died == never
                   ? true
                   : !is_troubled(history_, {freeze}, node_of(process), began, deadline);
    }

    void check_ending(const Read& read) const {
        // A nil that is decided at the deadline has a moment to be recorded in Redis.
        const auto allowed = setup_.max_wait(read.key) + (setup_.is_drop_in(read.key) ? 30ms : 0ms);
        if (is_late(read.process, read.began, read.ended, allowed))
            throw Violation{7, describe(read) + "past max_wait"};
    }

    void check_ending(const Write& write) const {
        if (!write.process || !is_late(*write.process, write.began, write.ended, write.is_flush ? 15s : 3s)) return;
        throw Violation{7, fmt::format("the write of {:.4f} takes too long", seconds_of(write.began))};
    }

    [[nodiscard]] std::optional<Violation> find_fault(const Read& read, const Source& source) const {
        if (is_too_old(read, source)) return broken(3, read, fmt::format("read at {:.4f}", seconds_of(source.began)));
        const auto& writes = writes_[read.key];
        for (auto each = writes.rbegin(); each != writes.rend() && (*each)->version > source.version; ++each) {
            const auto& write = **each;
            if (write.ended > read.began || !reaches(write, read) || slips_past(source, write)) continue;
            const bool was_at_risk = write.is_queued || is_troubled(history_, losses, {}, write.began, read.ended);
            return broken(was_at_risk ? 5 : 4, read,
                          fmt::format("read at {:.4f}, invalidated at {:.4f}", seconds_of(source.began),
                                      seconds_of(write.ended)));
        }
        return std::nullopt;
    }

    [[nodiscard]] bool is_too_old(const Read& read, const Source& source) const {
        const auto& options = setup_.cache_of(read.key).options;
        // A row that is found missing answers the reads that waited for it.
        if (!source.bytes) return !read.answer.loaded && read.began > source.began + options.missing_ttl + 1ms;
        // A written value's TTL runs from when Redis, or failing that the node, took it.
        auto born = source.began;
        if (source.kind != Source::Kind::load) {
            if (source.ended == never) return false;
            born = std::max(source.ended, source.stored == never ? born : source.stored);
        }
        auto grace = read.answer.loaded ? options.stale_while_refresh : 0ms;
        if (read.answer.outcome == Outcome::stale)
            grace = std::max(options.stale_while_refresh, options.stale_if_error);
        return read.began > born + source.ttl + grace + 1ms;
    }

    /// From when the current primary has been without what the write replaced, as far as this read can tell.
    [[nodiscard]] Time settled(const Write& write, const Read& read) const {
        const auto node = write.process ? node_of(*write.process) : setup_.nodes;
        auto from = write.ended;
        bool may_be_lost = write.is_queued;
        for (const auto& spell : history_.spells) {
            const bool loses =
                std::ranges::count(losses, spell.trouble) > 0 || (spell.trouble == misled && spell.node == node);
            if (!loses || spell.to < write.began || spell.from > read.ended) continue;
            may_be_lost = true;
            from = std::max(from, spell.to);
        }
        if (!may_be_lost) return from;
        if (!write.process) return never;
        // The spells are in the order of their beginnings.
        for (const auto& spell : history_.spells) {
            const bool delays =
                std::ranges::count(delays_payment, spell.trouble) > 0 && spell.node.value_or(node) == node;
            if (delays && spell.from <= from + to_pay + setup_.slack) from = std::max(from, spell.to);
        }
        return from + to_pay + setup_.slack;
    }

    [[nodiscard]] bool reaches(const Write& write, const Read& read) const {
        const auto node = node_of(read.process);
        if (write.process && node_of(*write.process) == node) return true;
        if (settled(write, read) > read.began - to_hear) return false;
        const auto& answer = read.answer;
        const bool claims_confirmation =
            setup_.cache_of(read.key).options.strict || (answer.outcome == Outcome::fresh && !answer.loaded);
        if (claims_confirmation) return !is_troubled(history_, {misled}, node, read.began - 2 * to_hear, read.ended);
        return !is_troubled(history_, breaks_contact, node, read.began - to_hear, read.ended);
    }

    /// The ways in which older data may come back after a write.
    [[nodiscard]] bool slips_past(const Source& source, const Write& write) const {
        const auto landed = source.stored == never ? source.ended : source.stored;
        switch (source.kind) {
            case Source::Kind::load:
                // The mark of a missing row outlives a direct SET unless a node that holds it sees the value.
                return !source.bytes && !write.process && !is_witnessed(source, write);
            case Source::Kind::set:
                // A SET that was given up on may still run.
                return source.stored != never && source.stored > write.began;
            case Source::Kind::fill:
                // As on plain Redis, a late fill overwrites what was sent straight to it.
                if (!write.process) return std::max(landed, source.ended) >= write.began;
                return is_miscounted(source, write.key) || is_unwarned(source, write);
            default:
                return false;
        }
    }

    [[nodiscard]] bool is_witnessed(const Source& missing, const Write& write) const {
        const auto heard = write.began + 50ms;
        const auto hides_it = [&](const Write& other) {
            return other.key == write.key && &other != &write && other.ended >= missing.began - 50ms &&
                   other.began <= heard;
        };
        const auto shows_it_held = [&](const Read& read) {
            return read.key == write.key && read.began == read.ended && read.answer.outcome == Outcome::missing &&
                   read.began > missing.began && read.began < write.began;
        };
        return setup_.memory >= 1 << 20 && is_calm(history_, missing.began, heard) &&
               std::ranges::none_of(history_.writes, hides_it) && std::ranges::any_of(history_.reads, shows_it_held);
    }

    /// Redis has no record of the nil, its node did not hear of the write in time, and no mark tells of the write.
    [[nodiscard]] bool is_unwarned(const Source& fill, const Write& write) const {
        if (fill.ended < write.began) return false;
        const auto node = node_of(fill.process);
        const auto was_clearing = [&](const Write* other) {
            return other->is_flush && other->began <= fill.began && other->ended + 200ms >= fill.began;
        };
        const bool may_be_unrecorded =
            !is_calm(history_, fill.began, fill.ended) || std::ranges::any_of(writes_[write.key], was_clearing);
        const bool may_not_have_heard = fill.ended <= write.ended + 50ms || write.is_queued ||
                                        is_troubled(history_, delays_payment, node, write.began - 1s, fill.ended);
        const bool may_lack_mark =
            write.is_flush || is_troubled(history_, {eviction, flush}, {}, write.began, fill.ended);
        const bool is_elsewhere = write.is_flush || node != node_of(*write.process);
        return may_be_unrecorded && may_not_have_heard && may_lack_mark && is_elsewhere;
    }

    /// A fill on another connection than its nil's is known only by Redis's count of the nils, and may be taken for
    /// another's. That is safe while the count is whole.
    [[nodiscard]] bool is_miscounted(const Source& fill, std::size_t key) const {
        const auto has_strayed = [&](const Source& other) { return other.has_strayed && other.began <= fill.ended; };
        const auto is_flush = [&](const Write& write) { return write.is_flush && write.began <= fill.ended; };
        return std::ranges::any_of(history_.sources[key], has_strayed) &&
               (!is_calm(history_, Timeline::start, fill.ended) || std::ranges::any_of(history_.writes, is_flush));
    }

    const Setup& setup_;
    const History& history_;
    /// By key, oldest first.
    std::vector<std::vector<const Write*>> writes_;
};

}  // namespace

void check_answers(const Setup& setup, const History& history) {
    const Checker checker(setup, history);
    for (const auto& read : history.reads) checker.check(read);
}

}  // namespace snowshed::sim
