#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>

#include "base/log.hpp"
#include "base/random.hpp"
#include "journal/open.hpp"

namespace snowshed {
namespace {

namespace fs = std::filesystem;
using Record = Journal::Record;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Runs what the journal's thread posts, on the test's thread.
class Mailbox final : public Scheduler {
public:
    [[nodiscard]] Time now() const override { return {}; }
    [[nodiscard]] Millis unix_time() const override { return time; }
    void post(Task task) override {
        const std::scoped_lock lock(mutex_);
        tasks_.push_back(std::move(task));
        wake_.notify_one();
    }
    void run_until(const std::function<bool()>& done) {
        while (!done()) {
            std::unique_lock lock(mutex_);
            wake_.wait(lock, [this] { return !tasks_.empty(); });
            const auto task = std::move(tasks_.front());
            tasks_.pop_front();
            lock.unlock();
            task();
        }
    }
    void run_posted() {
        run_until([this] { return tasks_.empty(); });
    }

    Millis time = 1000ms;

private:
    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<Task> tasks_;
};

Record owed(std::string name, Millis keep_until = 5000ms) {
    return {.key = {0, std::move(name)}, .owed = true, .keep_until = keep_until, .prefix_size = 2};
}

Record settled(std::string name, Millis keep_until = 5000ms) {
    return {.key = {0, std::move(name)}, .keep_until = keep_until, .prefix_size = 2};
}

std::vector<Record> numbered(const std::string& prefix, int count, Record (*make)(std::string, Millis) = settled) {
    std::vector<Record> records;
    records.reserve(count);
    for (int i = 0; i < count; ++i) records.push_back(make(prefix + std::to_string(i), 5000ms));
    return records;
}

std::vector<std::string> describe(const std::vector<Record>& records) {
    std::vector<std::string> lines;
    lines.reserve(records.size());
    for (const auto& record : records) {
        lines.push_back(fmt::format("{}/{}{} {}{}", record.key.db, record.key.name, record.is_prefix ? "*" : "",
                                    record.keep_until.count(), record.owed ? " owed" : ""));
    }
    return lines;
}

std::string read_file(const fs::path& path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
}

void write_file(const fs::path& path, const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
}

class JournalTest : public testing::Test {
protected:
    JournalTest() { log::set_level(log::Level::off); }
    ~JournalTest() override { fs::remove_all(root); }

    void reopen(journal::Limits limits = {}) {
        log.reset();
        auto opened = journal::open(mailbox, folder, limits);
        if (!opened) throw std::runtime_error(opened.error().message);
        log = std::move(*opened);
    }

    std::string refusal() {
        const auto opened = journal::open(mailbox, folder);
        return opened ? "opened" : opened.error().message;
    }

    Expected<void> put(const std::vector<Record>& records) {
        Expected<void> outcome;
        std::size_t ended = 0;
        for (std::size_t i = 0; i < records.size(); ++i) {
            log->put(records[i], [&, i](Expected<void> result) {
                EXPECT_EQ(ended++, i);
                if (!result) outcome = std::move(result);
            });
        }
        mailbox.run_until([&] { return ended == records.size(); });
        return outcome;
    }

    std::vector<std::string> kept() {
        std::vector<Record> records;
        Journal::Cursor cursor;
        do {
            std::optional<Expected<Journal::Page>> page;
            log->scan(cursor, [&](Expected<Journal::Page> result) { page = std::move(result); });
            mailbox.run_until([&] { return page.has_value(); });
            records.insert(records.end(), page->value().records.begin(), page->value().records.end());
            cursor = page->value().next;
        } while (!cursor.empty());
        return describe(records);
    }

    void write_then_die(const std::vector<Record>& records) {
        const pid_t child = fork();
        if (child == 0) {
            reopen();
            for (const auto& record : records) {
                if (!put({record})) _exit(1);
            }
            raise(SIGKILL);
        }
        int status = 0;
        waitpid(child, &status, 0);
        ASSERT_TRUE(WIFSIGNALED(status));
    }

    std::string sql(const std::string& statement) {
        sqlite3* database = nullptr;
        std::string first;
        sqlite3_open(file.c_str(), &database);
        const auto keep = [](void* into, int, char** row, char**) {
            *static_cast<std::string*>(into) = row[0];
            return 0;
        };
        EXPECT_EQ(sqlite3_exec(database, statement.c_str(), keep, &first, nullptr), SQLITE_OK);
        sqlite3_close(database);
        return first;
    }

    fs::path root = fs::temp_directory_path() / fmt::format("journal-test-{:x}", Random::fresh_seed());
    fs::path folder = root / "deep" / "state";
    fs::path file = folder / "invalidations.db";
    Mailbox mailbox;
    std::unique_ptr<Journal> log;
};

TEST_F(JournalTest, LaterRecordReplacesEarlierOneOfTheSameKeyOnly) {
    reopen();
    auto elsewhere = owed("a:1");
    elsewhere.key.db = 4'000'000'000;
    auto prefix = owed("a:1");
    prefix.is_prefix = true;
    const std::string binary("a:\0\xff", 4);
    ASSERT_TRUE(put({owed("a:1"), elsewhere, prefix, settled("a:1", 7000ms), settled(binary), settled("")}));
    EXPECT_THAT(kept(), ElementsAre("0/ 5000", "0/" + binary + " 5000", "0/a:1 7000", "0/a:1* 5000 owed",
                                    "4000000000/a:1 5000 owed"));
}

TEST_F(JournalTest, ScanSeesEveryRecordOnceAcrossPages) {
    reopen();
    const auto records = numbered("a:", 3000);
    ASSERT_TRUE(put(records));
    auto expected = describe(records);
    std::ranges::sort(expected);
    EXPECT_EQ(kept(), expected);
}

TEST_F(JournalTest, WithoutAFolderItIsNotDurable) {
    folder.clear();
    reopen();
    ASSERT_TRUE(put({owed("a:1")}));
    EXPECT_FALSE(log->is_durable());
    EXPECT_THAT(kept(), ElementsAre("0/a:1 5000 owed"));
}

TEST_F(JournalTest, FolderIsPrivateAndLocked) {
    reopen();
    EXPECT_TRUE(log->is_durable());
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_THAT(refusal(), HasSubstr("in use by another Snowshed"));
    folder = file / "state";
    EXPECT_THAT(refusal(), HasSubstr("cannot make the state folder"));
}

TEST_F(JournalTest, ClosingWritesWhatIsQueuedAndCallsNothingBack) {
    reopen();
    log->note("nodes", "3");
    log->note("nodes", "4");
    log->put(owed("a:1"), [](const Expected<void>&) { ADD_FAILURE(); });
    reopen();
    mailbox.run_posted();
    const auto opening = log->take_opening();
    EXPECT_THAT(describe(opening.owed), ElementsAre("0/a:1 5000 owed"));
    EXPECT_THAT(opening.notes, ElementsAre(testing::Pair("nodes", "4")));
}

TEST_F(JournalTest, AcknowledgedRecordsSurviveAKill) {
    write_then_die({owed("a:1"), owed("a:2"), settled("a:1"), settled("a:3")});
    reopen();
    EXPECT_THAT(describe(log->take_opening().owed), ElementsAre("0/a:2 5000 owed"));
    EXPECT_THAT(kept(), ElementsAre("0/a:1 5000", "0/a:2 5000 owed", "0/a:3 5000"));
}

TEST_F(JournalTest, LapsedRecordsArePrunedUnlessOwed) {
    reopen();
    ASSERT_TRUE(put({owed("a:1"), settled("a:2"), settled("a:3", 5001ms)}));
    mailbox.time = 5000ms;
    EXPECT_THAT(kept(), ElementsAre("0/a:1 5000 owed", "0/a:3 5001"));
    ASSERT_TRUE(put({settled("a:3", 9000ms)}));
    log.reset();
    EXPECT_EQ(sql("SELECT count(*) FROM record"), "2");
}

TEST_F(JournalTest, OverflowCollapsesTheLargestRule) {
    reopen({.records = 100});
    ASSERT_TRUE(put({owed("a:x", 2000ms), settled("a:y", 9000ms), settled("b:1")}));
    ASSERT_TRUE(put(numbered("a:", 97)));
    EXPECT_EQ(kept().size(), 100U);
    ASSERT_TRUE(put({settled("b:2")}));
    reopen({.records = 100});
    EXPECT_THAT(kept(), ElementsAre("0/b:1 5000", "0/b:2 5000", "0/a:* 9000 owed"));

    ASSERT_TRUE(put(numbered("a:", 98)));
    EXPECT_THAT(kept(), ElementsAre("0/b:1 5000", "0/b:2 5000", "0/a:* 9000 owed"));

    auto prefix = log->take_opening().owed.at(0);
    prefix.owed = false;
    ASSERT_TRUE(put({prefix}));
    reopen();
    EXPECT_THAT(log->take_opening().owed, IsEmpty());
}

TEST_F(JournalTest, AReceiptIsKeptButNeverStandsForRecordsThatWereCollapsed) {
    auto swept = settled("a:");
    swept.is_prefix = true;
    swept.receipt = UINT64_MAX;
    const auto receipt = [this] {
        std::optional<std::uint64_t> found;
        log->scan({}, [&](const Expected<Journal::Page>& page) { found = page.value().records.back().receipt; });
        mailbox.run_until([&] { return found.has_value(); });
        return *found;
    };
    reopen();
    ASSERT_TRUE(put({swept}));
    reopen({.records = 10});
    EXPECT_EQ(receipt(), swept.receipt);
    ASSERT_TRUE(put(numbered("a:", 10)));
    EXPECT_EQ(receipt(), 0U);
    ASSERT_TRUE(put({swept}));
    EXPECT_EQ(receipt(), 0U) << "that sweep was under way at the collapse";
    ASSERT_TRUE(put({swept}));
    EXPECT_EQ(receipt(), swept.receipt);
}

TEST_F(JournalTest, ARecordIsQuietOnlyIfAllThoseOfItsKeyWere) {
    const auto quiet = [](Journal::Record record) {
        record.is_quiet = true;
        return record;
    };
    reopen();
    ASSERT_TRUE(put(
        {quiet(owed("a:1")), quiet(owed("a:1")), owed("a:2"), quiet(owed("a:2")), quiet(owed("a:3")), owed("a:3")}));
    reopen();
    const auto records = log->take_opening().owed;
    ASSERT_EQ(records.size(), 3U);
    EXPECT_TRUE(records[0].is_quiet);
    EXPECT_FALSE(records[1].is_quiet || records[2].is_quiet);
}

TEST_F(JournalTest, LapsedRecordsMakeRoomBeforeAnyRuleCollapses) {
    reopen({.records = 3000});
    ASSERT_TRUE(put(numbered("a:", 3000)));
    mailbox.time = 6000ms;
    ASSERT_TRUE(put(numbered("b:", 1500, owed)));
    EXPECT_EQ(kept().size(), 1500U);
}

TEST_F(JournalTest, BytesAreBoundedToo) {
    reopen({.bytes = 10'000});
    ASSERT_TRUE(put({settled("b:1"), settled("b:2"), settled("b:3")}));
    ASSERT_TRUE(put(numbered("a:" + std::string(5000, 'x'), 2)));
    EXPECT_THAT(kept(), ElementsAre("0/b:1 5000", "0/b:2 5000", "0/b:3 5000", "0/a:* 5000"));
}

TEST_F(JournalTest, DiskThatTakesNoWritesRefusesPutsUntilItRecovers) {
    reopen();
    ASSERT_TRUE(put({owed("a:1")}));
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit none{0, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &none);
    log->note("nodes", "4");
    const auto first = put({owed("a:2")});
    const auto second = put({settled("a:1")});
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);

    ASSERT_FALSE(first || second);
    EXPECT_EQ(first.error().fault, Fault::system);
    EXPECT_THAT(first.error().message, HasSubstr("its disk has room"));
    ASSERT_TRUE(put({owed("a:3")}));
    reopen();
    EXPECT_THAT(kept(), ElementsAre("0/a:1 5000 owed", "0/a:3 5000 owed"));
    EXPECT_EQ(log->take_opening().notes.at("nodes"), "4");
}

TEST_F(JournalTest, NewerFormatIsRefused) {
    reopen();
    log.reset();
    sql("PRAGMA user_version = 2");
    EXPECT_THAT(refusal(), HasSubstr("from a newer Snowshed"));
}

TEST_F(JournalTest, DamageIsReportedWithAdvice) {
    reopen();
    ASSERT_TRUE(put(numbered("a:key", 300, owed)));
    log.reset();
    const auto sound = read_file(file);
    const auto with = [&](std::size_t at, const std::string& bytes) {
        return std::string(sound).replace(at, bytes.size(), bytes);
    };
    for (const auto& bytes : {with(0, "garbage"), with(sound.size() - 1024, std::string(1024, '\0')),
                              with(sound.find("a:key299"), "a:key29x"), sound.substr(0, sound.size() / 2),
                              sound.substr(0, 50), std::string()}) {
        write_file(file, bytes);
        EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("is damaged"), HasSubstr("move the state folder away")));
    }
    write_file(file, sound);
    sql("DELETE FROM record WHERE name = CAST('a:key7' AS BLOB)");
    EXPECT_THAT(refusal(), HasSubstr("records are missing"));
    fs::remove(file);
    EXPECT_EQ(refusal(), "opened");
}

TEST_F(JournalTest, NoFlippedBitChangesTheRecordsUnnoticed) {
    reopen();
    ASSERT_TRUE(put(numbered("a:", 100, owed)));
    const auto expected = kept();
    log.reset();
    const auto sound = read_file(file);
    Random random(1);
    int noticed = 0;
    for (int round = 0; round < 400; ++round) {
        auto bytes = sound;
        auto& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(byte ^ (1 << (random() % 8)));
        write_file(file, bytes);
        if (auto opened = journal::open(mailbox, folder)) {
            EXPECT_EQ(describe((*opened)->take_opening().owed), expected) << "round " << round;
        } else {
            ++noticed;
        }
    }
    EXPECT_GT(noticed, 50);
}

TEST_F(JournalTest, DamagedWriteAheadFileIsNotTakenForACrash) {
    write_then_die(numbered("a:", 20, owed));
    const auto ahead = file.string() + "-wal";
    auto bytes = read_file(ahead);
    bytes[bytes.size() / 2] ^= 1;
    write_file(ahead, bytes);
    EXPECT_THAT(refusal(), HasSubstr("its latest writes are gone"));
    EXPECT_THAT(refusal(), HasSubstr("its latest writes are gone"));
}

}  // namespace
}  // namespace snowshed
