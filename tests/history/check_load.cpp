// Promises 1 and 2: what reached the origin.
#include <algorithm>

#include "core/interface/store.hpp"
#include "history/history.hpp"

namespace snowshed::sim {
namespace {

using Query = SimulatedOrigin::Query;

/// Longer than any exchange with a healthy Redis.
constexpr Duration in_transit = 50ms;

bool is_nil(const Setup& setup, const History::Read& read) {
    return setup.is_drop_in(read.key) && read.ended != never && read.answer.outcome == Outcome::missing;
}

/// Of a real nil it is known only that it was decided between the read's two ends.
Time earliest_decision(const Setup& setup, const History::Read& nil) {
    return setup.slack == 0s ? nil.ended : nil.began;
}

bool was_written(const History& history, std::size_t key, Time from, Time to) {
    return std::ranges::any_of(history.writes, [&](const History::Write& write) {
        // A node's first contact replays the writes that came before it.
        const auto ended = write.began < Timeline::start + in_transit ? Timeline::start + 1s : write.ended;
        return write.key == key && write.began <= to && ended >= from - in_transit;
    });
}

unsigned share_of(unsigned whole, const Setup& setup, const History& history, Time time) {
    // A fleet that has been together for two heartbeats has counted itself, and does not forget.
    const bool has_counted = time > Timeline::start + 3s && is_calm(history, Timeline::start, Timeline::start + 3s) &&
                             !is_troubled(history, {Trouble::full_disk, Trouble::freeze}, {}, Timeline::start, time);
    return std::max(1U, whole / (has_counted ? static_cast<unsigned>(setup.nodes) : setup.configured_nodes));
}

void check_budget(const Setup& setup, const History& history, std::size_t process) {
    std::vector<std::pair<Time, Time>> starts;  // each no earlier than, and no later than
    std::vector<Time> ends;
    for (const auto& query : history.queries) {
        if (query.asker != process) continue;
        starts.emplace_back(query.began, query.began);
        std::erase_if(ends, [&](Time end) { return end <= query.began; });
        ends.push_back(query.ended);
        if (ends.size() <= share_of(setup.origin.max_concurrency, setup, history, query.began)) continue;
        throw Violation{1, fmt::format("{} queries run at once at {:.4f}", ends.size(), seconds_of(query.began))};
    }
    if (setup.origin.max_rate == 0) return;
    for (const auto& read : history.reads) {
        if (read.process == process && is_nil(setup, read) && setup.cache_of(read.key).names_origin)
            starts.emplace_back(earliest_decision(setup, read), read.ended);
    }
    std::ranges::sort(starts);
    for (auto start = starts.begin(); start != starts.end(); ++start) {
        const auto from = start->first;
        const auto count = std::count_if(start, std::lower_bound(start, starts.end(), std::pair(from + 1s, Time())),
                                         [&](const auto& each) { return each.second < from + 1s; });
        if (count <= share_of(setup.origin.max_rate, setup, history, from)) continue;
        throw Violation{1, fmt::format("{} queries start in the second from {:.4f}", count, seconds_of(from))};
    }
}

/// Until when this load makes another needless.
Time serves_until(const Setup& setup, const History& history, std::size_t key, const Query& query) {
    const auto running_until = std::min(query.ended, query.began + setup.origin.timeout);
    // A real node's timeout begins before the origin sees the query, and ends after it has answered.
    if (!query.succeeded || query.ended - query.began > setup.origin.timeout - std::min(setup.slack, in_transit))
        return running_until;
    // The push for the last store may have crossed this claim, and makes the old value's expiry look like a delete.
    const auto ends_just_before = [&](const Query& other) {
        return other.ended <= query.began && query.began - other.ended < in_transit && other.succeeded &&
               std::ranges::count(other.keys, setup.keys[key].name) > 0;
    };
    if (std::ranges::any_of(history.queries, ends_just_before)) return running_until;
    const auto& options = setup.cache_of(key).options;
    const auto& sources = history.sources[key];
    const auto source = std::ranges::find_if(
        sources, [&](const auto& each) { return each.began == query.began && each.process == query.asker; });
    if (source == sources.end()) return running_until;
    // Jitter takes a tenth, and refresh-ahead another.
    const auto lasts = source->bytes ? scaled(options.ttl.longest, 0.8) : options.missing_ttl;
    return std::max(running_until, query.began + lasts - in_transit - setup.slack);
}

void check_single_loads(const Setup& setup, const History& history, std::size_t key) {
    const auto& name = setup.keys[key].name;
    std::vector<const Query*> latest(history.processes.size());
    // It may be for reads that were waiting when a reload replaced their rule.
    const auto may_lack_lease = [&](const Query& query) {
        return is_troubled(history, {Trouble::reload}, history.processes[query.asker].node,
                           query.began - setup.max_wait(key), query.began);
    };
    for (const auto& query : history.queries) {
        if (std::ranges::count(query.keys, name) == 0) continue;
        for (const auto* const earlier : latest) {
            if (earlier == nullptr) continue;
            const bool doubles_on_node = earlier->asker == query.asker && query.began < earlier->ended;
            const bool doubles_in_fleet = query.began < serves_until(setup, history, key, *earlier) &&
                                          is_calm(history, earlier->began, query.began) && !may_lack_lease(*earlier) &&
                                          !may_lack_lease(query) &&
                                          !was_written(history, key, earlier->began - setup.slack, query.began);
            if (!doubles_on_node && !doubles_in_fleet) continue;
            throw Violation{2, fmt::format("{} is loaded at {:.4f} and again at {:.4f}", name,
                                           seconds_of(earlier->began), seconds_of(query.began))};
        }
        latest[query.asker] = &query;
    }
}

/// A second nil comes only once the first is overdue, which takes 20 ms at the least, unless the key has lately gone
/// unfilled for a whole `max_wait` or the reader has waited that long.
void check_single_nils(const Setup& setup, const History& history, std::size_t key) {
    if (setup.keys[key].is_written_through || setup.has_careless_clients ||
        setup.slowest_fill >= setup.max_wait(key) / 2)
        return;
    std::vector<const History::Read*> nils;
    for (const auto& read : history.reads) {
        if (read.key == key && is_nil(setup, read)) nils.push_back(&read);
    }
    std::ranges::sort(nils, {}, &History::Read::ended);
    for (std::size_t i = 1; i < nils.size(); ++i) {
        const auto first = std::min(earliest_decision(setup, *nils[i - 1]), earliest_decision(setup, *nils[i]));
        const auto second = nils[i]->ended;
        if (second - first >= 18ms - 2 * setup.latency || second - nils[i]->began >= setup.max_wait(key)) continue;
        if (!is_calm(history, Timeline::start, second) || was_written(history, key, first - Store::mark_lasts, second))
            continue;
        throw Violation{2, fmt::format("{} is a nil at {:.4f} and again at {:.4f}", setup.keys[key].name,
                                       seconds_of(first), seconds_of(second))};
    }
}

}  // namespace

bool is_calm(const History& history, Time from, Time to) {
    return std::ranges::none_of(history.spells, [&](const History::Spell& spell) {
        return spell.trouble < Trouble::origin_failing && spell.from <= to && spell.to + 1s >= from;
    });
}

bool is_troubled(const History& history, std::initializer_list<Trouble> kinds, std::optional<std::size_t> node,
                 Time from, Time to) {
    return std::ranges::any_of(history.spells, [&](const History::Spell& spell) {
        return spell.from <= to && spell.to >= from && (!spell.node || !node || spell.node == node) &&
               std::ranges::count(kinds, spell.trouble) > 0;
    });
}

void check_load(const Setup& setup, const History& history) {
    for (std::size_t process = 0; process < history.processes.size(); ++process) check_budget(setup, history, process);
    for (std::size_t key = 0; key < setup.keys.size(); ++key) {
        setup.is_drop_in(key) ? check_single_nils(setup, history, key) : check_single_loads(setup, history, key);
    }
}

}  // namespace snowshed::sim
