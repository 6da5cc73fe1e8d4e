// Reads a Redis Stream, by polling, so that it shares the router's connections and follows every failover.
// A position is "ID COUNT": the last entry read, and how many the stream had been given up to it.
#include "feeds/queues/stream.hpp"

#include <condition_variable>
#include <mutex>

#include "base/split.hpp"
#include "base/text.hpp"
#include "feeds/queues/messages.hpp"
#include "feeds/source/milestones.hpp"

namespace snowshed::feeds {
namespace {

constexpr Duration poll_every = 20ms;
constexpr std::size_t most_entries = 500;

// Gives {whether nothing after the position has been lost, the stream's last id, its count, the entries that follow}.
// Redis 6.2 keeps no count, so there a stream that is trimmed right up to the position looks like a loss too.
constexpr std::string_view read_script = R"lua(
if redis.call('EXISTS', KEYS[1]) == 0 then return {ARGV[1] == '0-0' and 1 or 0, '0-0', 0, {}} end
local pairs, info = redis.call('XINFO', 'STREAM', KEYS[1]), {}
for i = 1, #pairs, 2 do info[pairs[i]] = pairs[i + 1] end
local last, added = info['last-generated-id'], info['entries-added']
local whole = false
if ARGV[1] ~= '' then
    whole = last == ARGV[1] or #redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1]) > 0
    if not whole and added then
        whole = added - info['length'] == tonumber(ARGV[2]) and #redis.call('XRANGE', KEYS[1], '-', ARGV[1], 'COUNT', 1) == 0
            and (ARGV[1] == '0-0' or info['length'] > 0)
    elseif not whole then
        whole = ARGV[1] == '0-0'
    end
end
local entries = whole and redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', ARGV[3]) or {}
return {whole and 1 or 0, last, added or 0, entries})lua";

class StreamSource final : public Source {
public:
    StreamSource(const RedisStream& stream, const Tables& tables, const RedisAccess& redis)
        : stream_(stream), tables_(tables), redis_(redis) {}

    Expected<void> read(const Start& start, Sink& sink) override {
        const auto words = split(start.position, ' ');
        const bool is_ours = words.size() == 2 && words[0].find_first_not_of("0123456789-") == std::string::npos;
        auto id = is_ours ? words[0] : "";
        auto count = is_ours ? parse_integer(words[1]).value_or(0) : 0;
        Milestones<bool> pace;
        for (Duration pause{};;) {
            const auto frame = ask(resp::command({"EVAL", read_script, "1", stream_.key, id, std::to_string(count),
                                                  std::to_string(most_entries)}),
                                   pause, start.stop);
            if (!frame) return fail(frame.error());
            const resp::Reply reply(frame->bytes);
            const auto parts = reply.elements();
            if (parts.size() != 4) return fail(Fault::redis, "{}: {}", stream_.key, reply.text());
            if (parts[0].integer() == 0) {
                sink.on_gap(id.empty() ? no_position : "the stream has lost entries that may not have been read");
                id = parts[1].text();
                count = parts[2].integer();
            }
            const auto entries = parts[3].elements();
            for (const auto& entry : entries) {
                const auto halves = entry.elements();
                if (halves.size() != 2) return fail(Fault::redis, "{} gave a malformed entry", stream_.key);
                id = halves[0].text();
                ++count;
                hand_over(halves[1].elements(), sink);
            }
            const bool is_at_end = entries.size() < most_entries;
            pause = is_at_end ? poll_every : Duration{};
            if (!pace.is_due(Clock::now())) continue;
            sink.on_position(fmt::format("{} {}", id, count));
            if (is_at_end) sink.on_current(frame->asked, {});
        }
    }

    Expected<void> check(Findings& findings) override {
        findings.push_back({Finding::Kind::ok, "is read from the daemon's own Redis, and need not exist yet"});
        return {};
    }

private:
    struct Frame {
        Time asked;
        std::string bytes;
    };
    struct Exchange {
        std::mutex mutex;
        std::condition_variable_any is_answered;
        std::optional<Expected<std::string>> answer;
    };

    Expected<Frame> ask(std::string command, Duration pause, const std::stop_token& stop) const {
        const auto exchange = std::make_shared<Exchange>();
        std::unique_lock lock(exchange->mutex);
        exchange->is_answered.wait_for(lock, stop, pause, [] { return false; });
        const auto asked = Clock::now();
        if (stop.stop_requested()) return fail(Fault::system, "stopped");
        redis_.loop->post([this, exchange, command = std::move(command)] {
            redis_.router->send({.db = redis_.db, .key = stream_.key}, command, [exchange](const auto& reply) {
                const std::lock_guard answering(exchange->mutex);
                exchange->answer = reply.map([](const resp::Reply& whole) { return std::string(whole.frame()); });
                exchange->is_answered.notify_one();
            });
        });
        if (!exchange->is_answered.wait(lock, stop, [&] { return exchange->answer.has_value(); })) {
            return fail(Fault::system, "stopped");
        }
        return exchange->answer->map([&](std::string& bytes) { return Frame{asked, std::move(bytes)}; });
    }

    /// `fields` are names and values in turn.
    void hand_over(const std::vector<resp::Reply>& fields, Sink& sink) const {
        std::vector<std::string_view> keys;
        std::optional<std::string_view> value;
        for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
            if (fields[i].text() == "key") keys.push_back(fields[i + 1].text());
            if (fields[i].text() == "value") value = fields[i + 1].text();
        }
        if (stream_.format == Format::keys && !keys.empty()) {
            for (const auto key : keys) sink.on_key(key);
        } else if (value) {
            deliver({keys.empty() ? "" : keys.front(), *value}, stream_.format, tables_, sink);
        } else if (fields.size() == 2) {
            deliver({fields[0].text(), fields[1].text()}, stream_.format, tables_, sink);
        } else {
            sink.on_bad_message("it has several fields, and none is called key or value");
        }
    }

    const RedisStream& stream_;
    const Tables& tables_;
    RedisAccess redis_;
};

}  // namespace

std::unique_ptr<Source> stream_source(const RedisStream& stream, const Tables& tables, const RedisAccess& redis) {
    return std::make_unique<StreamSource>(stream, tables, redis);
}

}  // namespace snowshed::feeds
