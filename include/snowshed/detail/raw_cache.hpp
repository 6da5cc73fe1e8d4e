// The untyped half of a cache. Not for direct use.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <snowshed/codec.hpp>
#include <snowshed/outcome.hpp>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace snowshed::detail {

/// A decoded value or an error. After a hit it marks the memory entry in a slot of the reading thread's own, which
/// keeps the entry alive with no shared count; otherwise it shares ownership.
class RawResult {
public:
    using Owner = std::shared_ptr<const void>;
    using Mark = std::atomic<const void*>;

    RawResult() = default;
    RawResult(Outcome outcome, Owner owner) : object_(owner.get()), owner_(std::move(owner)), outcome_(outcome) {}
    RawResult(Outcome outcome, const void* object, const Owner& marked, Mark& mark)
        : object_(object), marked_(&marked), mark_(&mark), outcome_(outcome) {}
    RawResult(const RawResult& other) : RawResult(other.outcome_, other.owner()) {}
    RawResult(RawResult&& other) noexcept
        : object_(other.object_),
          marked_(other.marked_),
          mark_(std::exchange(other.mark_, nullptr)),
          owner_(std::move(other.owner_)),
          outcome_(std::exchange(other.outcome_, Outcome::missing)) {}
    RawResult& operator=(RawResult other) noexcept {
        swap(other);
        return *this;
    }
    ~RawResult() {
        if (mark_ != nullptr) mark_->store(nullptr, std::memory_order_release);
    }

    [[nodiscard]] Outcome outcome() const { return outcome_; }
    [[nodiscard]] const void* object() const { return object_; }
    [[nodiscard]] const Owner& owner() const { return mark_ != nullptr ? *marked_ : owner_; }

private:
    void swap(RawResult& other) noexcept {
        std::swap(object_, other.object_);
        std::swap(marked_, other.marked_);
        std::swap(mark_, other.mark_);
        std::swap(outcome_, other.outcome_);
        owner_.swap(other.owner_);
    }

    const void* object_ = nullptr;
    const Owner* marked_ = nullptr;
    Mark* mark_ = nullptr;
    Owner owner_;
    Outcome outcome_ = Outcome::missing;
};

/// A key's parts, one for each placeholder.
using KeyParts = std::span<const std::string_view>;

/// One running load. The first call to `finish` or `fail` counts; dropping it unanswered fails the load.
class RawLoad {
public:
    /// No row, an encoded value, or why this one key failed.
    using Row = std::variant<std::monostate, std::string, Error>;

    virtual ~RawLoad() = default;
    [[nodiscard]] virtual std::size_t size() const = 0;
    [[nodiscard]] virtual std::vector<std::string_view> key(std::size_t position) const = 0;
    [[nodiscard]] virtual std::stop_token stop_token() const = 0;
    virtual void finish(std::vector<Row> rows) = 0;
    virtual void fail(std::string message) = 0;
};

template <class Value>
RawLoad::Row encode(const Value& value) {
    try {
        return Codec<Value>::encode(value);
    } catch (const std::exception& error) {
        return Error{Fault::input, std::string("cannot encode the value: ") + error.what()};
    }
}

struct RawTypes {
    std::vector<bool> part_is_integer;
    std::shared_ptr<const void> (*decode)(std::string_view) = nullptr;
    std::function<void(const std::shared_ptr<RawLoad>&)> load;
    bool loads_batches = false;
};

class RawCache {
public:
    /// Memory itself never sheds a read.
    static constexpr Outcome not_in_memory = Outcome::shed;

    virtual ~RawCache() = default;
    /// Answers from memory, or else with `not_in_memory`.
    virtual RawResult peek(KeyParts key) = 0;
    /// Quicker, for a key that is one integer or one string.
    virtual RawResult peek(std::int64_t key) = 0;
    virtual RawResult peek(std::string_view key) = 0;
    /// Has the processor fetch what `peek` will need for these keys, all at once. Only for keys of one integer.
    virtual void prefetch(std::span<const std::int64_t> keys) = 0;
    /// Reads a key that `peek` could not answer. `done` runs on the callback thread.
    virtual void start(KeyParts key, std::function<void(RawResult)> done) = 0;
    /// Waits for such keys. `parts` holds each key's parts in turn.
    virtual std::vector<RawResult> read(KeyParts parts, std::size_t keys) = 0;
    /// With no value, it invalidates.
    virtual WriteResult write(KeyParts key, std::optional<std::string> value) = 0;
    /// With none, the cache's own.
    virtual WriteResult invalidate_prefix(std::optional<std::string_view> prefix) = 0;
    virtual WarmResult warm(const std::function<void(const std::function<void(KeyParts)>&)>& each_key,
                            const std::function<void(std::size_t, std::size_t)>& on_progress) = 0;
    [[nodiscard]] virtual std::vector<std::pair<std::string_view, std::uint64_t>> counters() const = 0;
};

}  // namespace snowshed::detail
