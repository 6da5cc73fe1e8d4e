// Reads a logical replication slot. A position is "SYSTEM-TIMELINE LSN TABLE:DIGEST...", with the LSN as a number.
//
// The fleet has one lasting slot, which moves only to positions that are saved in Redis: a slot that is further on
// than the position has been read by somebody else. A node that reads aside takes a temporary copy of it.
#include "feeds/postgres/source.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "base/random.hpp"
#include "base/split.hpp"
#include "feeds/postgres/catalog.hpp"
#include "feeds/postgres/slots.hpp"
#include "feeds/source/milestones.hpp"

namespace snowshed::feeds {
namespace postgres {
namespace {

using Mode = Start::Mode;

/// Making a slot waits for the transactions that are running.
constexpr Duration longest_creation = 10min;
/// A walsender is silent while it works through a large transaction of other tables.
constexpr Duration longest_silence = 60s;
constexpr Duration resurvey_every = 2s;
constexpr std::string_view undefined_object = "42704";

struct Position {
    std::string history;
    Lsn lsn = 0;
    std::vector<std::string> digests{};

    static Position parse(std::string_view text) {
        const auto words = split(text, ' ');
        if (words.size() < 2) return {};
        return {words[0], number_of(words[1]), {words.begin() + 2, words.end()}};
    }
};

/// Asks for an answer too, which says how far the server has read.
std::string status_message(Lsn confirmed) {
    std::string message = "r";
    for (const auto number : {confirmed, confirmed, confirmed, Lsn{0}}) {
        for (int shift = 56; shift >= 0; shift -= 8) message += static_cast<char>(number >> shift);
    }
    return message + '\1';
}

class Reading {
public:
    Reading(const DatabaseLog& log, const Tables& tables, Session questions, Session stream, const Start& start,
            Sink& sink)
        : log_(log),
          tables_(tables),
          questions_(std::move(questions)),
          stream_(std::move(stream)),
          start_(start),
          sink_(sink),
          catalog_(questions_, tables, log.slot),
          decoder_(tables),
          position_(Position::parse(start.position)) {}

    Expected<void> run() {
        // A slot cannot decode what is older than its publication, so that comes first.
        if (const auto published = catalog_.survey(true); !published) return fail(published.error());
        auto ended = open_slot().and_then([this] { return follow(); });
        // The publication has been dropped since. Version 18 passes over its changes instead, and the digests tell.
        if (!ended && stream_.last_state() == undefined_object && start_.mode == Mode::shared) {
            if (auto dropped = drop_slot(questions_, log_.slot); !dropped) return dropped;
        }
        return ended;
    }

private:
    Expected<void> open_slot() {
        const auto system = stream_.ask_row("IDENTIFY_SYSTEM");
        if (!system) return fail(system.error());
        const auto history = system->at(0) + "-" + system->at(1);
        std::string gap;
        if (history != position_.history) gap = "the saved position is another server's, or another timeline's";
        if (start_.position.empty()) gap = no_position;

        const auto lasting = start_.mode == Mode::solitary
                                 ? Expected<Slot>()
                                 : find_slot(questions_, log_.slot, start_.mode == Mode::shared);
        if (!lasting) return fail(lasting.error());
        const bool is_shared = start_.mode == Mode::shared;
        const auto slot = is_shared ? log_.slot : fmt::format("snowshed_temporary_{:016x}", Random::fresh_seed());
        Expected<Rows> made;
        if (!lasting->is_usable) {
            if (gap.empty()) gap = "the replication slot is gone, or has lost its WAL";
            if (auto dropped = is_shared ? drop_slot(questions_, log_.slot) : Expected<void>(); !dropped)
                return dropped;
            made = stream_.ask(fmt::format("CREATE_REPLICATION_SLOT {} {} LOGICAL pgoutput NOEXPORT_SNAPSHOT", slot,
                                           is_shared ? "" : "TEMPORARY"),
                               longest_creation);
        } else if (!is_shared) {
            made =
                stream_.ask(fmt::format("SELECT pg_copy_logical_replication_slot('{}', '{}', true)", log_.slot, slot));
        } else if (gap.empty() && lasting->confirmed > position_.lsn) {
            gap = "the replication slot has moved on without us; if another fleet uses it, set slot";
        }
        if (!made) return fail(made.error());

        const auto begins = questions_.ask_row(
            fmt::format("SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = '{}'", slot));
        if (!begins) return fail(begins.error());
        position_.history = history;
        slot_began_ = number_of(begins->at(0));
        position_.lsn = std::max(slot_began_, gap.empty() ? position_.lsn : 0);
        const auto started = stream_.ask(
            fmt::format("START_REPLICATION SLOT {} LOGICAL {:X}/{:X} (proto_version '1', publication_names '{}')", slot,
                        position_.lsn >> 32U, position_.lsn & UINT32_MAX, log_.slot));
        if (!started) return fail(started.error());
        decoder_.on_keepalive(position_.lsn);
        // After the digests are taken, so that the gap stands for every definition before them.
        if (auto surveyed = survey_if_altered(gap.empty()); !surveyed) return surveyed;
        if (!gap.empty()) sink_.on_gap(gap);
        return {};
    }

    Expected<void> follow() {
        auto heard = Clock::now();
        for (Changes changes; !start_.stop.stop_requested(); changes.clear()) {
            const auto message = stream_.receive(Clock::now() + 50ms);
            if (!message) return fail(message.error());
            if (*message) {
                ByteReader bytes(**message);
                const auto kind = bytes.byte();
                const auto lsn = bytes.big_endian(8);
                bytes.take(16);
                if (kind == 'k') decoder_.on_keepalive(lsn);
                if (kind == 'w') decoder_.decode(bytes.rest(), changes);
                if (!changes.empty()) sink_.on_changes(changes);
                heard = Clock::now();
            }
            const auto now = Clock::now();
            if (now - heard > longest_silence) return fail(Fault::origin, "the replication stream has gone silent");
            if (auto told = milestones_.is_due(now) ? tell_progress(now) : Expected<void>(); !told) return told;
            const auto as_of = milestones_.take([&](Lsn end) { return decoder_.place() >= end; });
            if (as_of) sink_.on_current(*as_of, unseen_);
        }
        return {};
    }

    Expected<void> tell_progress(Time now) {
        // With synchronous_commit off, a commit shows before it is flushed, and only what is flushed is streamed. It
        // is flushed within three of the WAL writer's rounds, whereas other records may wait for much longer.
        const auto ends = questions_.ask_row(
            "SELECT pg_current_wal_flush_lsn() - '0/0', pg_current_wal_insert_lsn() - '0/0', "
            "(3000 * extract(epoch FROM current_setting('wal_writer_delay')::interval))::int");
        if (!ends) return fail(ends.error());
        if (auto surveyed = survey_if_altered(true); !surveyed) return surveyed;
        flushed_.add(number_of(ends->at(0)), now - Millis(number_of(ends->at(2))));
        milestones_.add(number_of(ends->at(1)), now);
        milestones_.rest_from(Clock::now());
        if (const auto as_of = flushed_.take([&](Lsn end) { return decoder_.place() >= end; })) {
            sink_.on_current(*as_of, unseen_);
        }
        sink_.on_position(
            fmt::format("{} {} {}", position_.history, decoder_.place(), fmt::join(position_.digests, " ")));
        if (start_.mode != Mode::shared) return stream_.send(status_message(decoder_.place()));
        const auto saved = Position::parse(sink_.saved_position());
        return stream_.send(status_message(
            saved.history == position_.history ? std::clamp(saved.lsn, slot_began_, decoder_.place()) : 0));
    }

    Expected<std::vector<std::string>> named_digests() {
        auto digests = catalog_.digests();
        for (std::size_t i = 0; digests && i < tables_.size(); ++i) {
            const auto name = tables_[i].full_name();
            digests->at(i).insert(0, fmt::format("{:08x}:", XXH32(name.data(), name.size(), 0)));
        }
        return digests;
    }

    Expected<void> survey_if_altered(bool invalidates) {
        const auto digests = named_digests();
        if (!digests) return fail(digests.error());
        if (*digests == position_.digests && Clock::now() < next_survey_) return {};
        // Publishing changes the digest again, and the next look invalidates for that.
        auto survey = catalog_.survey(true);
        if (!survey) return fail(survey.error());
        Changes altered;
        for (std::size_t i = 0; i < tables_.size(); ++i) {
            const auto& digest = (*digests)[i];
            const auto name = digest.substr(0, digest.find(':') + 1);
            const auto differs = [&](const std::string& old) { return old.starts_with(name) && old != digest; };
            const bool was_unseen = std::ranges::count(unseen_, i) > std::ranges::count(survey->unseen, i);
            if (was_unseen || std::ranges::any_of(position_.digests, differs)) altered.push_back({i});
        }
        if (invalidates && !altered.empty()) sink_.on_changes(altered);
        position_.digests = *digests;
        decoder_.set_members(std::move(survey->members));
        unseen_ = std::move(survey->unseen);
        next_survey_ = unseen_.empty() ? Time::max() : Clock::now() + resurvey_every;
        return {};
    }

    const DatabaseLog& log_;
    const Tables& tables_;
    Session questions_;
    Session stream_;
    const Start& start_;
    Sink& sink_;
    Catalog catalog_;
    Pgoutput decoder_;
    Position position_;
    Lsn slot_began_ = 0;
    std::vector<std::size_t> unseen_;
    Time next_survey_{};
    Milestones<Lsn> milestones_;
    Milestones<Lsn> flushed_;
};

class PgoutputSource final : public Source {
public:
    PgoutputSource(const DatabaseLog& log, const Tables& tables) : log_(log), tables_(tables) {}

    Expected<void> read(const Start& start, Sink& sink) override {
        auto questions = Session::open(log_.url, Session::Purpose::questions, start.stop);
        if (!questions) return fail(questions.error());
        Findings findings;
        const auto is_fit = check_server(*questions, log_.slot, findings);
        if (!is_fit) return fail(is_fit.error());
        if (!*is_fit) return fail(Fault::origin, "{}", findings.front().text);
        auto stream = Session::open(log_.url, Session::Purpose::replication, start.stop);
        if (!stream) return fail(stream.error());
        return Reading(log_, tables_, std::move(*questions), std::move(*stream), start, sink).run();
    }

    Expected<void> check(Findings& findings) override {
        auto session = Session::open(log_.url, Session::Purpose::questions, {});
        if (!session) return fail(session.error());
        const auto is_fit = check_server(*session, log_.slot, findings);
        if (!is_fit) return fail(is_fit.error());
        if (const auto stream = Session::open(log_.url, Session::Purpose::replication, {}); !stream) {
            findings.push_back(
                {Finding::Kind::fault, fmt::format("replication needs ALTER ROLE {} REPLICATION, and a free one of "
                                                   "max_wal_senders: {}",
                                                   identifier(log_.url.user), stream.error().message)});
        } else if (*is_fit) {
            findings.push_back({Finding::Kind::ok, "the WAL can be read, by the slot and publication " + log_.slot});
        }
        return Catalog(*session, tables_, log_.slot).survey(false).map([&](const Catalog::Survey& survey) {
            findings.insert(findings.end(), survey.findings.begin(), survey.findings.end());
        });
    }

private:
    const DatabaseLog& log_;
    const Tables& tables_;
};

}  // namespace
}  // namespace postgres

std::unique_ptr<Source> pgoutput_source(const DatabaseLog& log, const Tables& tables) {
    return std::make_unique<postgres::PgoutputSource>(log, tables);
}

}  // namespace snowshed::feeds
