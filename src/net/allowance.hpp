// What all clients together may take, so that limits for one connection do not add up to more than the machine has.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/sample.hpp"

namespace snowshed::net {

/// Why a client was turned away or cut off.
enum class Limit : std::uint8_t { max_connections, open_files, client_memory, stall_timeout, idle_timeout, request };

/// A count with a ceiling, for any thread.
class Quota {
    struct GiveBack {
        void operator()(Quota* quota) const { --quota->taken_; }
    };

public:
    /// Holds one until it is destroyed.
    using Ticket = std::unique_ptr<Quota, GiveBack>;

    explicit Quota(std::size_t most) : most_(most) {}

    /// Null when none is left.
    [[nodiscard]] Ticket take() {
        Ticket ticket(this);
        return ++taken_ <= most_ ? std::move(ticket) : nullptr;
    }
    [[nodiscard]] std::size_t taken() const { return taken_; }

private:
    const std::size_t most_;
    std::atomic<std::size_t> taken_ = 0;
};

/// Shared by ports and their threads. It outlives them.
class Allowance {
public:
    struct Amounts {
        std::size_t connections = 0;
        /// For the connections, and for those to Redis that they pin.
        std::size_t descriptors = 0;
        /// Of requests and replies that wait.
        std::size_t bytes = 0;
    };

    /// One connection's part of the bytes.
    class Share {
    public:
        /// Bytes are counted in these, rounding down, so that ordinary traffic writes nothing that threads share.
        static constexpr std::size_t unit = std::size_t{64} << 10U;

        explicit Share(Allowance& allowance) : allowance_(allowance) {}
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share() { set(0); }

        void set(std::size_t bytes) {
            if (bytes / unit * unit != bytes_) [[unlikely]] {
                change(bytes / unit * unit);
            }
        }
        [[nodiscard]] bool counts() const { return bytes_ > 0; }
        /// The allowance is overdrawn, and this is among the larger shares. Those may not be looked at until their next
        /// tick, so past an eighth more any share will do.
        [[nodiscard]] bool must_go() const {
            const std::size_t all = allowance_.bytes_;
            const auto most = allowance_.most_bytes_;
            return counts() && all > most && (bytes_ * allowance_.holders_ >= all || all - most > most / 8);
        }

    private:
        void change(std::size_t bytes);

        Allowance& allowance_;
        std::size_t bytes_ = 0;
    };

    explicit Allowance(const Amounts& amounts)
        : connections(amounts.connections), descriptors(amounts.descriptors), most_bytes_(amounts.bytes) {}

    [[nodiscard]] std::size_t most_bytes() const { return most_bytes_; }
    /// Half of the bytes are taken: time to hold clients back early, so that none has to be cut off.
    [[nodiscard]] bool is_tight() const { return bytes_ > most_bytes_ / 2; }
    /// What may yet be taken of one's own accord. An eighth is kept for replies that cannot be held back.
    [[nodiscard]] std::size_t spare() const {
        const auto most = most_bytes_ / 8 * 7;
        return most - std::min(most, bytes_.load());
    }
    /// After a large backlog has gone, gives its pages back to the system.
    void return_freed_memory();
    /// Counts a refusal, and logs one of each kind a minute.
    void note(Limit limit, std::string_view words);
    [[nodiscard]] std::vector<Sample> samples() const;

    Quota connections;
    Quota descriptors;

private:
    static constexpr auto limit_names = std::to_array<std::string_view>(
        {"max_connections", "open_files", "client_memory", "stall_timeout", "idle_timeout", "request"});
    struct Refusals {
        std::atomic<std::uint64_t> count = 0;
        std::atomic<Time> silent_until = Time::min();
    };

    const std::size_t most_bytes_;
    std::atomic<std::size_t> bytes_ = 0;
    std::atomic<std::size_t> holders_ = 0;
    /// Of `bytes_`, since memory was last returned.
    std::atomic<std::size_t> peak_ = 0;
    std::array<Refusals, limit_names.size()> refusals_;
};

}  // namespace snowshed::net
