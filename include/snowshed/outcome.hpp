// How a read or a write ends.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snowshed {

/// Every read ends in one of these. The first four carry a value.
enum class Outcome : std::uint8_t {
    fresh,        ///< Within its TTL, and Redis has confirmed it in the last second.
    unconfirmed,  ///< Within its TTL, but Redis cannot say whether another node has deleted it.
    stale,        ///< Past its TTL, inside `stale_while_refresh` or `stale_if_error`.
    fallback,     ///< The rule's `fallback`: nothing else could be had.
    missing,      ///< The origin has no such row.
    shed,         ///< The origin's budget had no room before the deadline, or its breaker is open.
    timeout,      ///< The load did not end within `max_wait`.
    failed,       ///< The origin, the loader or the codec reported an error.
};

[[nodiscard]] constexpr bool has_value(Outcome outcome) {
    return outcome <= Outcome::fallback;
}

[[nodiscard]] constexpr bool is_error(Outcome outcome) {
    return outcome >= Outcome::shed;
}

[[nodiscard]] std::string_view name_of(Outcome outcome);

/// Whose fault an error is.
enum class Fault : std::uint8_t {
    input,     ///< A setting, key or value that the caller gave. A retry does not help.
    overload,  ///< The budget refused the work.
    timeout,   ///< A deadline passed.
    origin,    ///< The database, HTTP origin or loader.
    redis,     ///< Redis is unreachable or refused.
    system,    ///< This machine: its disk, ports or descriptors.
};

/// The one error type. The message names the cause and never holds a secret.
struct Error {
    Fault fault = Fault::input;
    std::string message;

    [[nodiscard]] bool retryable() const { return fault != Fault::input; }
};

/// How a `set` or an `invalidate` ended.
class WriteResult {
public:
    enum class Status {
        applied,  ///< Redis has it, or there is no Redis.
        queued,   ///< This node has forgotten the old value, and its log holds the delete until Redis takes it.
        failed,
    };

    explicit WriteResult(Status status, Error error = {}) : status_(status), error_(std::move(error)) {}

    [[nodiscard]] Status status() const { return status_; }
    explicit operator bool() const { return status_ != Status::failed; }
    [[nodiscard]] const Error& error() const { return error_; }

private:
    Status status_;
    Error error_;
};

struct WarmResult {
    /// Loaded, found missing, or in Redis already.
    std::size_t warmed = 0;
    /// Still failing after the retries.
    std::size_t failed = 0;
    /// The first thousand of those, as they are named in Redis.
    std::vector<std::string> failed_keys{};
    /// Set if nothing was tried.
    std::optional<Error> error{};

    explicit operator bool() const { return failed == 0 && !error; }
};

/// Thrown only while setting up: by `Shield`'s constructor, `origin` and `cache`.
class SetupError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace snowshed
