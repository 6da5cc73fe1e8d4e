#pragma once

#include <algorithm>

#include "core/interface/journal.hpp"
#include "support/timeline.hpp"

namespace snowshed::sim {

/// A node's `state_dir`. It outlives the node's processes.
struct Disk {
    std::map<std::pair<Key, bool>, Journal::Record> records;
    std::map<std::string, std::string> notes;
    Duration latency = 1ms;
    Time full_until;
    bool is_durable = true;
    bool is_damaged = false;
};

/// What has not reached the disk dies with the process, and what has may do so unacknowledged.
class SimulatedJournal final : public Journal {
public:
    SimulatedJournal(FakeScheduler& thread, Disk& disk) : thread_(thread), disk_(disk) {}

    Opening take_opening() override {
        Opening opening{.notes = disk_.notes};
        for (const auto& [name, record] : disk_.records) {
            if (record.owed) opening.owed.push_back(record);
        }
        return opening;
    }

    [[nodiscard]] bool is_durable() const override { return disk_.is_durable; }

    void put(Record record, Done done) override {
        in_turn([this, record = std::move(record), done = std::move(done)]() -> Task {
            if (!write_notes()) return [done] { done(fail(Fault::system, "the disk is full")); };
            auto& kept = disk_.records.try_emplace({record.key, record.is_prefix}, record).first->second;
            const bool was_quiet = std::exchange(kept, record).is_quiet;
            kept.is_quiet = kept.is_quiet && was_quiet;
            return [done] { done({}); };
        });
    }

    void scan(Cursor from, std::function<void(Expected<Page>)> done) override {
        in_turn([this, from = std::move(from), done = std::move(done)]() -> Task {
            if (disk_.is_damaged) return [done] { done(fail(Fault::system, "the log is damaged")); };
            return [done, page = read(from)] { done(page); };
        });
    }

    void note(std::string name, std::string value) override {
        in_turn([this, name = std::move(name), value = std::move(value)]() -> Task {
            unwritten_notes_[name] = value;
            write_notes();
            return [] {};
        });
    }

private:
    void in_turn(std::function<Task()> work) {
        busy_until_ = std::max(busy_until_, thread_.now() + disk_.latency);
        thread_.at(busy_until_, [this, work = std::move(work)] { thread_.after(50us, work()); });
    }

    bool write_notes() {
        if (thread_.now() < disk_.full_until) return false;
        for (auto& [name, value] : std::exchange(unwritten_notes_, {})) disk_.notes[name] = value;
        return true;
    }

    /// Pages are small, so that a replay takes several.
    [[nodiscard]] Page read(const Cursor& from) const {
        Page page;
        for (const auto& [name, record] : disk_.records) {
            const auto position = fmt::format("{:08} {}", record.key.db, record.key.name);
            if (position < from || (!record.owed && record.keep_until < thread_.unix_time())) continue;
            if (page.records.size() >= 3 && page.records.back().key != record.key) {
                page.next = position;
                break;
            }
            page.records.push_back(record);
        }
        return page;
    }

    FakeScheduler& thread_;
    Disk& disk_;
    std::map<std::string, std::string> unwritten_notes_;
    Time busy_until_;
};

}  // namespace snowshed::sim
