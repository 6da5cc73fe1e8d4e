// Reads that have to wait. Each key is first looked for; a drop-in key that turns out to be absent is asked about
// only when its command's reply is next in line, since a nil stuck behind another reply could not be acted on.
#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "proxy/commands/reads.hpp"
#include "proxy/replies/errors.hpp"

namespace snowshed::proxy {

struct Reads::Reading {
    struct Part {
        HeldRule rule{};
        /// Kept for drop-in, which may have to ask about it.
        std::string key;
        /// Null for a nil.
        Bytes value;
        bool needs_asking = false;
        /// An earlier part with the same key, whose answer this one shares: it must not wait for that one's nil.
        const Part* twin = nullptr;
    };

    Replies::Serial serial = 0;
    redis::Router::Route route;
    bool is_array = false;
    std::vector<Part> parts;
    std::size_t open = 1;
    std::string error;
    Time since;
    std::shared_ptr<Request> request;
    /// The GETEX to send if the key is there.
    std::string then;
};

Replies::Serial Reads::reserve(std::uint64_t key_bits) {
    if (!conversation_.replies.has(effect::engine_read)) conversation_.keys_being_read = 0;
    conversation_.keys_being_read |= key_bits;
    return conversation_.replies.reserve(effect::engine_read);
}

Engine::Read Reads::look_for(const Rule& rule, std::string_view key, std::uint64_t hash, Time now) {
    if (rule.is_drop_in()) conversation_.identity();
    using KeptKey = boost::container::small_vector<char, 64>;
    auto done = [this, held = HeldRule(&rule), serial = reserve(bit_of(hash)), protocol = conversation_.protocol, now,
                 kept = rule.is_drop_in() ? KeptKey(key.begin(), key.end()) : KeptKey()](const Answer& answer) {
        if (has_value(answer.outcome) && answer.bytes) return conversation_.replies.complete(serial, answer.bytes);
        const auto reading =
            std::make_shared<Reading>(Reading{.serial = serial, .route = {held->db, protocol}, .since = now});
        reading->parts.push_back({held, std::string(kept.begin(), kept.end())});
        on_looked(reading, 0, answer);
    };
    return {&rule, std::string(key), conversation_.callback<Answer>(std::move(done))};
}

Reads::Shared Reads::begin(std::size_t keys, std::uint64_t key_bits) {
    auto reading = std::make_shared<Reading>();
    reading->serial = reserve(key_bits);
    reading->route = {conversation_.db, conversation_.protocol};
    reading->parts.resize(keys);
    reading->since = conversation_.desk.loop.now();
    return reading;
}

void Reads::get_one(const Rule& rule, std::string_view key, std::uint64_t hash, const Hit& hit, std::string then) {
    const auto reading = begin(1, bit_of(hash));
    reading->then = std::move(then);
    std::vector<Engine::Read> reads;
    add(reading, 0, rule, key, hit, reads);
    if (!reads.empty()) conversation_.desk.engine.read_all(std::move(reads));
    on_part_ended(reading);
}

void Reads::get_several(const Pin& pin, resp::Args keys, const std::vector<Hit>& hits, std::uint64_t key_bits) {
    const auto& rules = conversation_.desk.engine.rules();
    std::vector<const Rule*> owners;
    owners.reserve(keys.size());
    std::vector<std::size_t> others;
    std::vector<std::string_view> words{"MGET"};
    for (std::size_t i = 0; i < keys.size(); ++i) {
        if (owners.emplace_back(hits[i] ? &rules[hits[i].entry->rule()] : conversation_.rule_of(pin, keys[i])) !=
            nullptr)
            continue;
        others.push_back(i);
        words.push_back(keys[i]);
    }
    if (!others.empty() && !conversation_.desk.upstream) return conversation_.replies.send(errors::no_redis);

    const auto reading = begin(keys.size(), key_bits);
    reading->is_array = true;
    std::vector<Engine::Read> reads;
    for (std::size_t i = 0; i < keys.size(); ++i) {
        if (owners[i] != nullptr) add(reading, i, *owners[i], keys[i], hits[i], reads);
    }

    conversation_.replies.count_request(reads.size() * Replies::slot_weight);
    if (!reads.empty()) conversation_.desk.engine.read_all(std::move(reads));
    if (!others.empty()) fetch_others(reading, std::move(others), words);
    on_part_ended(reading);
}

void Reads::add(const Shared& reading, std::size_t position, const Rule& rule, std::string_view key, const Hit& hit,
                std::vector<Engine::Read>& reads) {
    auto& part = reading->parts[position];
    part.rule = &rule;
    if (rule.is_drop_in() || !reading->then.empty()) part.key = key;
    if (rule.is_drop_in()) conversation_.identity();
    if (hit) part.value = hit.entry->copy().bytes;
    if (hit && !hit.starts_refresh) return;

    ++reading->open;
    if (hit) {
        conversation_.desk.engine.ask_early(rule, part.key, request_for(*reading),
                                            conversation_.callback<bool>([this, reading, position](bool is_granted) {
                                                if (is_granted) reading->parts[position].value = nullptr;
                                                on_part_ended(reading);
                                            }));
        return;
    }
    reads.push_back(
        {&rule, std::string(key), conversation_.callback<Answer>([this, reading, position](const Answer& answer) {
             on_looked(reading, position, answer);
         })});
}

void Reads::fetch_others(const Shared& reading, std::vector<std::size_t> positions,
                         const std::vector<std::string_view>& words) {
    auto& desk = conversation_.desk;
    const auto command = resp::command(words);
    const Observation observation(desk, conversation_.db, {resp::find_command("mget"), words, command});
    // An empty reply of its own, so that what must not pass a shared connection waits for this too.
    const auto serial = conversation_.replies.reserve(effect::on_shared);
    ++reading->open;
    desk.upstream->shared().send(
        {conversation_.db, conversation_.protocol, words[1]}, command,
        [this, reading, serial, observation, positions = std::move(positions)](const Expected<resp::Reply>& reply) {
            const auto values = reply ? reply->elements() : std::vector<resp::Reply>();
            if (values.size() != positions.size()) {
                reading->error = reply ? std::string(reply->frame()) : errors::of(reply.error());
            } else {
                observation.finish(conversation_.desk.engine, *reply);
                for (std::size_t i = 0; i < values.size(); ++i) {
                    if (!values[i].is_nil())
                        reading->parts[positions[i]].value = std::make_shared<const std::string>(values[i].text());
                }
            }
            on_part_ended(reading);
            conversation_.replies.complete(serial, "");
        });
}

void Reads::on_looked(const Shared& reading, std::size_t position, const Answer& answer) {
    auto& part = reading->parts[position];
    part.needs_asking = answer.outcome == Outcome::missing && part.rule->is_drop_in();
    on_answer(reading, position, answer);
}

void Reads::on_answer(const Shared& reading, std::size_t position, const Answer& answer) {
    if (has_value(answer.outcome)) reading->parts[position].value = answer.bytes;
    // MGET gives nil for a key of another type.
    if (is_error(answer.outcome) && !(answer.wrong_type && reading->is_array)) reading->error = errors::of(answer);
    on_part_ended(reading);
}

void Reads::on_part_ended(const Shared& reading) {
    if (--reading->open > 0) return;
    if (!reading->error.empty() || std::ranges::none_of(reading->parts, &Reading::Part::needs_asking))
        return finish(reading);
    conversation_.replies.when_first(reading->serial, [this, reading] { ask(reading); });
}

std::shared_ptr<Request> Reads::request_for(Reading& reading) {
    if (reading.request) return reading.request;
    const auto park =
        conversation_.lifetime.guard([this, serial = reading.serial] { conversation_.replies.park(serial); });
    return reading.request = std::make_shared<Request>(
               Request{.client = conversation_.identity(),
                       .since = reading.since,
                       .on_parked = [&loop = conversation_.desk.loop, park] { loop.post(park); }});
}

void Reads::ask(const Shared& reading) {
    conversation_.identity()->is_alone = conversation_.replies.size() == 1;
    boost::unordered_flat_map<std::string_view, const Reading::Part*> asked;
    std::vector<Engine::Read> asks;
    for (std::size_t position = 0; position < reading->parts.size(); ++position) {
        auto& part = reading->parts[position];
        if (!std::exchange(part.needs_asking, false)) continue;
        if (const auto* const first = reading->is_array ? asked.emplace(part.key, &part).first->second : &part;
            first != &part) {
            part.twin = first;
            continue;
        }
        ++reading->open;
        asks.push_back(
            {part.rule, part.key, conversation_.callback<Answer>([this, reading, position](const Answer& answer) {
                 on_answer(reading, position, answer);
             })});
    }
    conversation_.desk.engine.ask_all(std::move(asks), request_for(*reading));
}

void Reads::finish(const Shared& reading) {
    if (!reading->error.empty()) return conversation_.replies.complete(reading->serial, reading->error);
    auto& upstream = conversation_.desk.upstream;
    auto& parts = reading->parts;
    const auto& first = parts.front();
    if (reading->then.empty() || !first.value || !upstream || upstream->outage(first.key)) {
        std::string head;
        if (reading->is_array) resp::write_array(head, parts.size());
        std::vector<Bytes> values(parts.size());
        // Backwards, since a twin is an earlier part.
        for (auto i = parts.size(); i-- > 0;) {
            values[i] = parts[i].twin != nullptr ? parts[i].twin->value : std::exchange(parts[i].value, nullptr);
        }
        return conversation_.replies.complete(reading->serial, head, std::move(values), reading->route.protocol);
    }
    // The value is the answer whatever becomes of its new time to live.
    upstream->shared().send({reading->route.db, reading->route.protocol, first.key}, reading->then,
                            [this, reading](const Expected<resp::Reply>& reply) {
                                const auto& part = reading->parts.front();
                                Footprint footprint;
                                if (reply) footprint.touches.push_back({part.rule, part.key, Touch::Kind::expiry});
                                forwarder_.settle(reading->serial, footprint, true, resp::bulk(*part.value));
                            });
}

}  // namespace snowshed::proxy
