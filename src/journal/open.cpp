// The journal's thread. Whatever gathers while one transaction is written goes into the next, so that a burst of
// invalidations shares its writes and its sync.
#include "journal/open.hpp"

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "base/lifetime.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "journal/folder.hpp"
#include "journal/log_file.hpp"

namespace snowshed::journal {
namespace {

constexpr std::size_t most_in_a_batch = 8192;

/// Puts and notes for one transaction, and the scan that was asked for after them.
struct Batch {
    std::vector<Journal::Record> records;
    std::vector<Journal::Done> dones;
    LogFile::Notes notes;
    Journal::Cursor scan_from;
    std::function<void(Expected<Journal::Page>)> scanned;
    Millis now{};
};

class ThreadedJournal final : public Journal {
public:
    explicit ThreadedJournal(Scheduler& scheduler) : scheduler_(scheduler) {}

    Expected<void> start(const std::string& state_dir, Limits limits) {
        if (!state_dir.empty()) {
            if (auto locked = folder_.emplace().lock(state_dir); !locked) return locked;
        }
        try {
            file_.emplace(path(), limits, folder_ ? folder_->commits_promised() : 0);
            opening_ = file_->read_all();
        } catch (const Failure& failure) {
            return fail(explain(failure));
        }
        thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
        return {};
    }

    Opening take_opening() override { return std::exchange(opening_, {}); }
    [[nodiscard]] bool is_durable() const override { return folder_.has_value(); }

    void put(Record record, Done done) override {
        enqueue([&](Batch& batch) {
            batch.records.push_back(std::move(record));
            if (done) batch.dones.push_back(std::move(done));
        });
    }

    void scan(Cursor from, std::function<void(Expected<Page>)> done) override {
        enqueue([&](Batch& batch) {
            batch.scan_from = std::move(from);
            batch.scanned = std::move(done);
        });
    }

    void note(std::string name, std::string value) override {
        enqueue([&](Batch& batch) { batch.notes[std::move(name)] = std::move(value); });
    }

private:
    template <class Add>
    void enqueue(const Add& add) {
        std::unique_lock lock(mutex_);
        const bool was_empty = queue_.empty();
        if (was_empty || queue_.back().scanned || queue_.back().records.size() >= most_in_a_batch) {
            queue_.emplace_back().now = scheduler_.unix_time();
        }
        add(queue_.back());
        lock.unlock();
        if (was_empty) wake_.notify_one();
    }

    void work(const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "journal");
        std::unique_lock lock(mutex_);
        while (wake_.wait(lock, stop, [this] { return !queue_.empty(); })) {
            auto batch = std::move(queue_.front());
            queue_.pop_front();
            lock.unlock();
            auto written = write(batch);
            if (!batch.dones.empty()) {
                // Each call is guarded, since one of them may destroy the journal.
                auto call = lifetime_.guard([written = std::move(written)](const Done& done) { done(written); });
                scheduler_.post([call = std::move(call), dones = std::move(batch.dones)]() mutable {
                    for (const auto& done : dones) call(done);
                });
            }
            if (batch.scanned) {
                scheduler_.post(lifetime_.guard(
                    [done = std::move(batch.scanned), page = read(batch)]() mutable { done(std::move(page)); }));
            }
            lock.lock();
        }
    }

    Expected<void> write(Batch& batch) {
        if (batch.records.empty() && batch.notes.empty()) return {};
        batch.notes.merge(unwritten_notes_);
        unwritten_notes_.clear();
        try {
            const bool synced = file_->write(batch.records, batch.notes, batch.now);
            if (folder_) folder_->count_commit(file_->commits(), synced);
        } catch (const Failure& failure) {
            unwritten_notes_ = std::move(batch.notes);
            auto error = explain(failure);
            if (!std::exchange(failing_, true)) log::error("{}", error.message);
            return fail(std::move(error));
        }
        if (std::exchange(failing_, false)) log::info("the invalidation log can be written again");
        return {};
    }

    Expected<Page> read(const Batch& batch) {
        try {
            return file_->scan(batch.scan_from, batch.now);
        } catch (const Failure& failure) {
            return fail(explain(failure));
        }
    }

    [[nodiscard]] std::string path() const { return folder_ ? folder_->log_path() : ":memory:"; }

    [[nodiscard]] Error explain(const Failure& failure) const {
        const auto say = [&](std::string_view state, std::string_view advice) {
            return Error{Fault::system, printable(fmt::format("the invalidation log {} {}: {}. {}", path(), state,
                                                              failure.what(), advice))};
        };
        if (failure.cause == Failure::Cause::disk) {
            return say("cannot be used", "Check that its disk has room and can be written");
        }
        if (failure.cause == Failure::Cause::newer_format) {
            return say("is from a newer Snowshed", "Run that version, or give this one another state_dir");
        }
        return say("is damaged",
                   "Invalidations may be lost: stop Snowshed, move the state folder away, start it again and "
                   "invalidate every rule");
    }

    Scheduler& scheduler_;
    Opening opening_;
    std::optional<Folder> folder_;
    Lifetime lifetime_;

    // The journal's thread alone uses these.
    std::optional<LogFile> file_;
    LogFile::Notes unwritten_notes_;
    bool failing_ = false;

    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::deque<Batch> queue_;
    std::jthread thread_;
};

}  // namespace

Expected<std::unique_ptr<Journal>> open(Scheduler& scheduler, const std::string& state_dir, Limits limits) {
    auto journal = std::make_unique<ThreadedJournal>(scheduler);
    if (auto started = journal->start(state_dir, limits); !started) return fail(started.error());
    return journal;
}

}  // namespace snowshed::journal
