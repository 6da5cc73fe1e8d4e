// GET, MGET and GETEX on rules' keys.
#pragma once

#include "proxy/commands/forwarder.hpp"

namespace snowshed::proxy {

class Reads {
public:
    Reads(Conversation& conversation, Forwarder& forwarder) : conversation_(conversation), forwarder_(forwarder) {}

    /// The hot path: takes the plain GETs at the front of the input, and says how many bytes they were. Their keys
    /// are fetched into the processor's cache together, so that the waits for memory overlap.
    /// It stops at whatever needs more care, which `get` and the others then give.
    std::size_t take_gets(std::string_view input, bool may_forward);

    Step get(const Call& call);
    Step get_many(const Call& call);
    Step get_and_expire(const Call& call);

private:
    struct Reading;
    using Shared = std::shared_ptr<Reading>;

    [[nodiscard]] bool must_wait(std::uint64_t key_bits);
    /// Whether it is the one client to get an early nil can only be settled for the first reply in line.
    [[nodiscard]] bool takes_early_nil() const { return conversation_.replies.empty(); }
    void get_one(const Rule& rule, std::string_view key, std::uint64_t hash, const Hit& hit, std::string then = {});
    void get_several(const Pin& pin, resp::Args keys, const std::vector<Hit>& hits, std::uint64_t key_bits);
    /// A GET that memory has no answer for. It becomes a Reading only if the engine has no value either.
    [[nodiscard]] Engine::Read look_for(const Rule& rule, std::string_view key, std::uint64_t hash, Time now);
    [[nodiscard]] Replies::Serial reserve(std::uint64_t key_bits);
    Shared begin(std::size_t keys, std::uint64_t key_bits);
    void add(const Shared& reading, std::size_t position, const Rule& rule, std::string_view key, const Hit& hit,
             std::vector<Engine::Read>& reads);
    void fetch_others(const Shared& reading, std::vector<std::size_t> positions,
                      const std::vector<std::string_view>& words);
    void on_looked(const Shared& reading, std::size_t position, const Answer& answer);
    void on_answer(const Shared& reading, std::size_t position, const Answer& answer);
    void on_part_ended(const Shared& reading);
    void ask(const Shared& reading);
    std::shared_ptr<Request> request_for(Reading& reading);
    void finish(const Shared& reading);

    Conversation& conversation_;
    Forwarder& forwarder_;
};

}  // namespace snowshed::proxy
