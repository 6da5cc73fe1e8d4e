#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "core/rules/key.hpp"

namespace snowshed {

/// The invalidation log, and the little else that a node remembers across restarts.
/// Called on the engine's thread. Calls take effect in order, and callbacks run later, in order, on that thread.
class Journal {
public:
    /// One for each key: a later record replaces an earlier one.
    struct Record {
        Key key;
        /// The key is really a prefix, and stands for every rule's key that begins with it.
        bool is_prefix = false;
        /// Redis has not confirmed the delete.
        bool owed = false;
        /// Unix time from which nothing older than the delete can still be alive. An owed record stays regardless.
        Millis keep_until{};
        /// The rule's prefix, which replaces its records when the log overflows.
        std::uint16_t prefix_size = 0;
        /// Of a prefix: what its last sweep left in Redis, or 0. See sweeps.hpp.
        std::uint64_t receipt = 0;
        /// It undoes a fill: see Store::Change. Put over a record that is not quiet, it is not quiet either.
        bool is_quiet = false;
    };
    /// Where a scan has got to. Empty at the start, and again at the end.
    using Cursor = std::string;
    struct Page {
        std::vector<Record> records;
        Cursor next;
    };
    using Done = std::function<void(Expected<void>)>;

    /// What was there when the log was opened.
    struct Opening {
        std::vector<Record> owed;
        std::map<std::string, std::string> notes;
    };

    /// The note that holds the node's name, which is random and outlasts a restart.
    static constexpr auto node_note = "node";

    virtual ~Journal() = default;

    [[nodiscard]] virtual Opening take_opening() = 0;
    /// Whether records outlast the process.
    [[nodiscard]] virtual bool is_durable() const = 0;
    /// `done` means that the record survives `kill -9`; and a power cut too, if it is owed.
    virtual void put(Record record, Done done) = 0;
    /// The next records, owed or not, that are still to be kept. Fails if any is damaged.
    virtual void scan(Cursor from, std::function<void(Expected<Page>)> done) = 0;
    /// Remembers a small named fact.
    virtual void note(std::string name, std::string value) = 0;
};

}  // namespace snowshed
