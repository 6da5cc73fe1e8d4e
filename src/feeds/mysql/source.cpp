// Reads the binlog as a replica would. A position is "FILE OFFSET STAMP".
#include "feeds/mysql/source.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/split.hpp"
#include "base/text.hpp"
#include "feeds/mysql/catalog.hpp"
#include "feeds/source/milestones.hpp"

namespace snowshed::feeds {
namespace mysql {
namespace {

/// For a table that is altered with the binlog turned off.
constexpr Duration survey_every = 10s;

/// What the server's settings keep out of the binlog. Those tables are added to the catalog's unseen.
Expected<void> check_logging(Session& session, const std::vector<std::string>& status, Catalog& catalog) {
    const auto rows = session.ask(
        "SELECT @@global.binlog_format, @@global.binlog_row_image, @@global.read_only AND NOT @@log_slave_updates", 3);
    if (!rows || rows->empty()) return rows ? fail(Fault::origin, "the server shows no settings") : fail(rows.error());
    const auto& settings = rows->front();
    const auto say = [&](Finding::Kind kind, std::string text) { catalog.findings.push_back({kind, std::move(text)}); };
    if (settings[0] != "ROW") {
        say(Finding::Kind::fault,
            fmt::format("binlog_format is {}, so any write to any table invalidates every watched "
                        "rule: set binlog_format = ROW",
                        settings[0]));
    }
    if (settings[1] == "MINIMAL") {
        say(Finding::Kind::warning,
            "binlog_row_image is MINIMAL, so a key that is not made from the primary key invalidates its whole rule");
    }
    for (const auto& layout : catalog.layouts) {
        if (layout.watched == Layout::not_watched) continue;
        const auto is_among = [&](const std::string& list) {
            return std::ranges::count(split(list, ','), layout.schema);
        };
        if (settings[2] == "1") {
            say(Finding::Kind::fault, fmt::format("a replica without log_slave_updates does not log changes to {}: set "
                                                  "it, or give the primary as watch_url",
                                                  layout.name));
        } else if (status[2].empty() ? is_among(status[3]) > 0 : is_among(status[2]) == 0) {
            say(Finding::Kind::fault, fmt::format("binlog_do_db or binlog_ignore_db leaves out {}", layout.schema));
        } else {
            continue;
        }
        catalog.unseen.push_back(layout.watched);
    }
    return {};
}

class Reading {
public:
    Reading(const DatabaseLog& log, const Tables& tables, Session questions, Sink& sink, std::stop_token stop)
        : log_(log), tables_(tables), questions_(std::move(questions)), sink_(sink), stop_(std::move(stop)) {}

    Expected<void> run(const std::string& position) {
        const auto words = split(position, ' ');
        const auto offset = words.size() == 3 ? parse_integer(words[1]) : std::nullopt;
        std::string why(position.empty() ? no_position : "the saved position is not a binlog's");
        if (offset) {
            auto ended = follow({words[0], static_cast<std::uint64_t>(*offset)}, words[2], {});
            if (ended || !has_lost_place_) return ended;
            why = ended.error().message;
        }
        const auto status = questions_.log_status();
        if (!status) return fail(status.error());
        return follow(end_of_log(*status), {}, why);
    }

private:
    Expected<void> follow(const Place& start, std::string stamp, std::string gap) {
        auto events = Session::open(log_.url, stop_);
        if (!events) return fail(events.error());
        Binlog binlog(start, tables_.size());
        if (auto begun = survey(binlog).and_then([&] { return events->dump_from(start); }); !begun) return begun;
        for (Changes changes; !stop_.stop_requested(); changes.clear()) {
            const auto event = events->next_event();
            if (!event) {
                has_lost_place_ = events->has_lost_place();
                return fail(event.error());
            }
            const bool may_have_altered = binlog.decode(*event, changes);
            if (binlog.file_stamp().empty()) continue;
            if (!stamp.empty() && std::exchange(stamp, {}) != binlog.file_stamp()) {
                has_lost_place_ = true;
                return fail(Fault::origin, "{} is no longer the file that was being read", start.file);
            }
            // Only now, so that a server that refuses the binlog does not cost the cache at every attempt.
            if (!gap.empty()) sink_.on_gap(std::exchange(gap, {}));
            if (!changes.empty()) sink_.on_changes(changes);
            if (may_have_altered || Clock::now() >= next_survey_) {
                if (auto surveyed = survey(binlog); !surveyed) return surveyed;
            }
            if (auto told = tell_progress(binlog); !told) return told;
        }
        return {};
    }

    Expected<void> survey(Binlog& binlog) {
        const auto status = questions_.log_status();
        if (!status) return fail(status.error());
        auto catalog = Catalog::read(questions_, tables_, log_.url.path);
        if (!catalog) return fail(catalog.error());
        if (auto checked = check_logging(questions_, *status, *catalog); !checked) return checked;
        next_survey_ = Clock::now() + survey_every;
        const bool is_first = catalog_.layouts.empty();
        const bool is_same = catalog->layouts == catalog_.layouts;
        Changes altered;
        for (std::size_t i = 0; i < tables_.size() && !is_first; ++i) {
            const bool was_unseen = std::ranges::count(catalog_.unseen, i) > std::ranges::count(catalog->unseen, i);
            if (was_unseen || catalog->layouts[i] != catalog_.layouts[i]) altered.push_back({i});
        }
        if (!altered.empty()) sink_.on_changes(altered);
        for (const auto& finding : catalog->findings) {
            if (is_first && finding.kind == Finding::Kind::fault) log::warning("{}", finding.text);
        }
        catalog_ = std::move(*catalog);
        // Rows that are older than these layouts are put right only by a statement that may lie beyond the milestones.
        if (!is_same) milestones_.clear();
        if (!is_same || binlog.file_stamp().empty()) binlog.set_layouts(catalog_.layouts);
        return {};
    }

    Expected<void> tell_progress(const Binlog& binlog) {
        const auto& place = binlog.place();
        if (const auto now = Clock::now(); milestones_.is_due(now)) {
            sink_.on_position(fmt::format("{} {} {}", place.file, place.offset, binlog.file_stamp()));
            const auto status = questions_.log_status();
            if (!status) return fail(status.error());
            milestones_.add(end_of_log(*status), now);
            milestones_.rest_from(Clock::now());
        }
        const auto as_of = milestones_.take([&](const Place& end) { return !place.is_before(end); });
        if (as_of) sink_.on_current(*as_of, catalog_.unseen);
        return {};
    }

    const DatabaseLog& log_;
    const Tables& tables_;
    Session questions_;
    Sink& sink_;
    std::stop_token stop_;
    Catalog catalog_;
    Time next_survey_{};
    Milestones<Place> milestones_;
    bool has_lost_place_ = false;
};

class BinlogSource final : public Source {
public:
    BinlogSource(const DatabaseLog& log, const Tables& tables) : log_(log), tables_(tables) {}

    Expected<void> read(const Start& start, Sink& sink) override {
        auto questions = Session::open(log_.url, start.stop);
        if (!questions) return fail(questions.error());
        return Reading(log_, tables_, std::move(*questions), sink, start.stop).run(start.position);
    }

    Expected<void> check(Findings& findings) override {
        auto session = Session::open(log_.url, {});
        if (!session) return fail(session.error());
        auto catalog = Catalog::read(*session, tables_, log_.url.path);
        if (!catalog) return fail(catalog.error());
        const auto status = session->log_status();
        const bool lacks_grant = !status && session->was_refused();
        auto checked = check_logging(*session, status.value_or(std::vector<std::string>(4)), *catalog);
        findings = catalog->findings;
        if (lacks_grant) {
            return fail(Fault::origin, "GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* is needed: {}",
                        status.error().message);
        }
        if (!status) return fail(status.error());
        if (!checked) return checked;
        const auto event = session->dump_from(end_of_log(*status)).and_then([&] { return session->next_event(); });
        if (!event) {
            return fail(Fault::origin, "the binlog cannot be read, which needs GRANT REPLICATION SLAVE ON *.*: {}",
                        event.error().message);
        }
        findings.push_back({Finding::Kind::ok, fmt::format("the binlog can be read, and is at {}", (*status)[0])});
        return {};
    }

private:
    const DatabaseLog& log_;
    const Tables& tables_;
};

}  // namespace
}  // namespace mysql

std::unique_ptr<Source> binlog_source(const DatabaseLog& log, const Tables& tables) {
    return std::make_unique<mysql::BinlogSource>(log, tables);
}

}  // namespace snowshed::feeds
