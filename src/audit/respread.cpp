#include "audit/respread.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "resp/slots.hpp"

namespace snowshed::audit {
namespace {

// Redis serves nobody else while a script runs.
constexpr std::size_t most_keys_a_script = 100;

// ARGV: the server's clock before and after the TTLs were read, then each key's TTL as read and its cut.
// A key is unchanged if it still expires when it did. Redis 6.2 has no PEXPIRETIME, so that is worked out from TIME,
// which is read again before a key is passed over, in case the script itself was held up. The cut comes off the expiry
// as it is now, so nothing can be lengthened. Gives a letter for each key: shortened or changed.
constexpr std::string_view shorten_script = R"(
local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + time[2] / 1000
end
local earliest, latest, now, done = ARGV[1] - 2, ARGV[2] + 3, clock(), {}
for i, key in ipairs(KEYS) do
  local seen, cut, ttl = tonumber(ARGV[2 * i + 1]), tonumber(ARGV[2 * i + 2]), redis.call('PTTL', key)
  local expiry = now + ttl
  if expiry < earliest + seen then now = clock() end
  done[i] = 'c'
  if ttl > cut and expiry <= latest + seen and now + ttl >= earliest + seen then
    redis.call('PEXPIREAT', key, string.format('%d', expiry - cut))
    done[i] = 's'
  end
end
return table.concat(done))";

struct Cut {
    std::string_view key;
    Millis ttl;
    Millis amount;
    std::uint16_t slot = 0;
};

std::string shorten_command(std::span<const Cut> cuts, const Batch& batch) {
    std::string command;
    const auto write_number = [&](auto number) { resp::write_bulk(command, std::to_string(number)); };
    resp::write_array(command, 5 + 3 * cuts.size());
    resp::write_bulk(command, "EVAL");
    resp::write_bulk(command, shorten_script);
    write_number(cuts.size());
    for (const auto& cut : cuts) resp::write_bulk(command, cut.key);
    write_number(batch.server_before.count());
    write_number(batch.server_after.count());
    for (const auto& cut : cuts) {
        write_number(cut.ttl.count());
        write_number(cut.amount.count());
    }
    return command;
}

/// As many to a script as may go together: in a Cluster, only those of one slot.
std::vector<std::span<const Cut>> group(std::vector<Cut>& cuts) {
    std::ranges::sort(cuts, {}, &Cut::slot);
    std::vector<std::span<const Cut>> groups;
    for (std::span<const Cut> left(cuts); !left.empty(); left = left.subspan(groups.back().size())) {
        const auto in_slot = std::ranges::upper_bound(left, left[0].slot, {}, &Cut::slot) - left.begin();
        groups.push_back(left.first(std::min(static_cast<std::size_t>(in_slot), most_keys_a_script)));
    }
    return groups;
}

class Spreader {
public:
    explicit Spreader(const RespreadOptions& options) : options_(options) {}

    Expected<Respread> run(const ScanOptions& scan_options) {
        const auto summary = scan(scan_options, options_.apply ? ServerClock::read : ServerClock::unread,
                                  [this](Shard& shard, const Batch& batch) { return visit(shard, batch); });
        if (!summary && options_.apply && result_.shortened > 0) {
            return fail(summary.error().fault, "{}; at least {} TTLs had been shortened", summary.error().message,
                        result_.shortened);
        }
        if (!summary) return fail(summary.error());
        result_.scan = *summary;
        result_.scan.moved += moved_;
        result_.before = before_.forecast(summary->took, options_.threshold);
        result_.after = after_.forecast(summary->took, options_.threshold);
        return std::move(result_);
    }

private:
    Expected<void> visit(Shard& shard, const Batch& batch) {
        std::vector<Cut> cuts;
        for (const auto& [name, ttl] : batch.keys) {
            if (!ttl) {
                before_.add_persistent();
                after_.add_persistent();
                continue;
            }
            before_.add(name, batch.read_at + *ttl);
            if (*ttl < shortest_spread_ttl) {
                ++result_.expiring_soon;
                after_.add(name, batch.read_at + *ttl);
            } else {
                const auto slot = shard.is_in_cluster() ? resp::slot_of(name) : std::uint16_t{0};
                cuts.push_back({name, *ttl, draw_cut(*ttl, options_.over, random_.fraction()), slot});
            }
        }
        if (options_.apply) return apply(shard, batch, group(cuts));
        for (const auto& cut : cuts) count_shortened(cut, batch);
        return {};
    }

    Expected<void> apply(Shard& shard, const Batch& batch, const std::vector<std::span<const Cut>>& groups) {
        std::vector<std::string> commands;
        commands.reserve(groups.size());
        for (const auto cuts : groups) commands.push_back(shorten_command(cuts, batch));
        const auto replies = shard.ask(commands);
        if (!replies) return fail(replies.error());
        for (std::size_t i = 0; i < groups.size(); ++i) {
            const resp::Reply reply((*replies)[i]);
            if (has_moved(reply)) {
                moved_ += groups[i].size();
                continue;
            }
            if (reply.is_error() || reply.text().size() != groups[i].size()) return fail(shard.refusal("EVAL", reply));
            for (std::size_t k = 0; k < groups[i].size(); ++k) {
                if (reply.text()[k] == 's') {
                    count_shortened(groups[i][k], batch);
                } else {
                    ++result_.changed;
                }
            }
        }
        return {};
    }

    void count_shortened(const Cut& cut, const Batch& batch) {
        ++result_.shortened;
        after_.add(cut.key, batch.read_at + cut.ttl - cut.amount);
    }

    const RespreadOptions& options_;
    Random random_{Random::fresh_seed()};
    Census before_;
    Census after_;
    Respread result_;
    std::uint64_t moved_ = 0;
};

}  // namespace

Millis draw_cut(Millis ttl, Millis over, double draw) {
    // At least 1 ms, which outweighs the rounding between TIME and PTTL.
    return std::max(to_millis(scaled(std::min(over, ttl / 2), draw)), 1ms);
}

Expected<Respread> respread(const ScanOptions& scan_options, const RespreadOptions& options) {
    return Spreader(options).run(scan_options);
}

}  // namespace snowshed::audit
