// Deleting every rule's key under a prefix, and telling later whether a primary still shows that.
//
// A snapshot or a replica may be of any age, so no time makes a sweep safe to forget. But each holds a primary's
// writes up to some moment. So a sweep ends by writing a receipt on every shard, and a primary that has the receipt
// has the deletes before it. Losing a receipt costs one more sweep.
#pragma once

#include <map>

#include "base/lifetime.hpp"
#include "core/state/context.hpp"

namespace snowshed {

class Sweeps {
public:
    /// Random, and new for each sweep. 0 is none.
    using Receipt = std::uint64_t;

    explicit Sweeps(Context& context) : context_(context) {}

    /// Keeps this node's receipts apart from the others'.
    void name_node(std::string name) { node_ = std::move(name); }

    /// Gives no receipt if a primary may have been replaced meanwhile, or would not take it.
    void run(const Journal::Record& record, const Store::Done<Receipt>& done);
    /// Says whether a primary with a new history can do without this record's sweep.
    void check(const Journal::Record& record, const NewContact& contact, const std::function<void(bool)>& done);
    /// A key that was absent gets no mark from a sweep, so after one no copy may pass for lost in a restart.
    void on_contact(const NewContact& contact);

private:
    /// For each primary, the beginning of names that lie on it.
    using Places = std::map<ContactId, std::string>;

    [[nodiscard]] Places find_places() const;
    [[nodiscard]] std::string receipt_name(const std::string& place, const Key& prefix) const;
    void erase(const Key& prefix, bool with_companion, const std::string& cursor, const Journal::Done& done);
    void announce(const Key& prefix, const Journal::Done& done);
    void leave_receipt(const Journal::Record& record, const Places& places, const Store::Done<Receipt>& done);

    Context& context_;
    std::string node_;
    Lifetime lifetime_;
};

}  // namespace snowshed
