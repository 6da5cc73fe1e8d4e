#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snowshed::audit {

/// The start of a key, up to its first word that looks like an id: "product:detail:" for "product:detail:42:en".
[[nodiscard]] std::string_view stem_of(std::string_view key);

/// Sorts keys into a bounded number of prefixes. Ids that look like words, as in "user:alice:cart", show themselves by
/// their number: such siblings are folded into their parent, here "user:".
class Prefixes {
public:
    using Id = std::uint8_t;
    static constexpr std::size_t capacity = 128;
    /// The keys that have no prefix, or whose prefix found no room. Its name is empty.
    static constexpr Id other = 0;

    /// Told that what was counted under `from` belongs to `to`. `from` will be given out again.
    using Merge = std::function<void(Id from, Id to)>;
    explicit Prefixes(Merge merge) : merge_(std::move(merge)) {}

    [[nodiscard]] Id classify(std::string_view key);
    /// Folds every family that is too large to be anything but ids. For when all keys have been seen.
    void settle();
    [[nodiscard]] const std::string& name(Id id) const { return names_[id]; }

private:
    struct Entry {
        Id id = other;
        bool folded = false;
    };

    [[nodiscard]] std::optional<Id> find(std::string_view stem) const;
    Id add(std::string_view name, bool folded);
    bool fold_largest_family(std::size_t least_size);

    Merge merge_;
    std::map<std::string, Entry, std::less<>> entries_;
    std::vector<std::string> names_{capacity};
    bool exhausted_ = false;  // full, with nothing left to fold
};

}  // namespace snowshed::audit
