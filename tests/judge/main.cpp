// judge < HISTORY   puts a history of real processes to the simulation's checks
//
// tests/e2e/soak/history.py writes it: a line for each record, with the fields in the order in which they are read
// here. Times are seconds from the start, "-" is never or none, and text is percent-encoded.
#include <algorithm>
#include <iostream>
#include <sstream>

#include "history/history.hpp"

namespace {

using namespace snowshed;
using namespace snowshed::sim;

constexpr std::array source_kinds{"load", "fill", "set", "direct"};

class Fields {
public:
    explicit Fields(const std::string& line) : words_(line) {}

    std::string text() {
        std::string word;
        if (!(words_ >> word)) throw std::runtime_error("a field is missing");
        return word;
    }
    std::optional<std::string> any_text() {
        auto word = text();
        return word == "-" ? std::nullopt : std::optional(std::move(word));
    }
    unsigned number() { return static_cast<unsigned>(std::stoul(text())); }
    std::optional<std::size_t> any_number() {
        const auto word = any_text();
        return word ? std::optional(std::stoul(*word)) : std::nullopt;
    }
    std::size_t below(std::size_t bound) {
        const auto index = number();
        if (index >= bound) throw std::runtime_error("it refers to a record that has not been given");
        return index;
    }
    bool flag() { return number() != 0; }
    Millis span() { return std::chrono::round<Millis>(scaled(1s, std::stod(text()))); }
    Time time() {
        const auto word = any_text();
        return word ? Timeline::start + scaled(1s, std::stod(*word)) : never;
    }

    /// One of `count` enumerators, by its name with "_" for a space.
    template <class Enum, class NameOf>
    Enum choice(std::size_t count, const NameOf& name_at) {
        auto word = text();
        std::ranges::replace(word, '_', ' ');
        for (std::size_t index = 0; index < count; ++index) {
            if (word == name_at(index)) return static_cast<Enum>(index);
        }
        throw std::runtime_error(word + " is unknown");
    }

private:
    std::istringstream words_;
};

bool read_setting(const std::string& kind, Fields& fields, Setup& setup) {
    if (kind == "fleet") {
        setup.nodes = setup.configured_nodes = fields.number();
        setup.origin = {.max_concurrency = fields.number(), .max_rate = fields.number(), .timeout = fields.span()};
        setup.slowest_fill = fields.span();
        setup.slack = fields.span();
    } else if (kind == "cache") {
        setup.caches.push_back({.pattern = fields.text(),
                                .options = {.ttl = fields.span(),
                                            .stale_while_refresh = fields.span(),
                                            .stale_if_error = fields.span(),
                                            .missing_ttl = fields.span(),
                                            .max_wait = fields.span(),
                                            .fallback = fields.any_text(),
                                            .strict = fields.flag()},
                                .batch_limit = fields.number()});
    } else if (kind == "key") {
        setup.keys.push_back({.name = fields.text(), .cache = fields.below(setup.caches.size())});
    } else {
        return false;
    }
    return true;
}

Answer read_answer(Fields& fields) {
    const auto outcome = fields.choice<Outcome>(static_cast<std::size_t>(Outcome::failed) + 1,
                                                [](std::size_t at) { return name_of(static_cast<Outcome>(at)); });
    const auto bytes = fields.any_text();
    return {.outcome = outcome,
            .bytes = bytes ? std::make_shared<const std::string>(*bytes) : nullptr,
            .loaded = fields.flag()};
}

void read_event(const std::string& kind, Fields& fields, const Setup& setup, History& history) {
    const auto key = [&] { return fields.below(setup.keys.size()); };
    const auto process = [&] { return fields.below(history.processes.size()); };
    history.sources.resize(setup.keys.size());
    if (kind == "process") {
        history.processes.push_back({.node = fields.below(setup.nodes), .died = fields.time()});
    } else if (kind == "source") {
        auto& sources = history.sources[key()];
        sources.push_back({.kind = fields.choice<History::Source::Kind>(
                               source_kinds.size(), [](std::size_t at) { return source_kinds.at(at); }),
                           .version = fields.number(),
                           .bytes = fields.any_text(),
                           .process = process(),
                           .began = fields.time(),
                           .ended = fields.time(),
                           .ttl = fields.span(),
                           .stored = fields.time()});
    } else if (kind == "read") {
        history.reads.push_back({key(), process(), fields.time(), fields.time(), read_answer(fields)});
    } else if (kind == "write") {
        history.writes.push_back({key(), fields.number(), fields.any_number(), fields.time(), fields.time(),
                                  fields.flag(), fields.flag(), fields.flag()});
    } else if (kind == "spell") {
        const auto trouble =
            fields.choice<Trouble>(trouble_names.size(), [](std::size_t at) { return trouble_names.at(at); });
        history.spells.push_back({trouble, fields.any_number(), fields.time(), fields.time()});
    } else if (kind == "query") {
        history.queries.push_back({.keys = {setup.keys[key()].name},
                                   .asker = process(),
                                   .began = fields.time(),
                                   .ended = fields.time(),
                                   .succeeded = fields.flag()});
    } else {
        throw std::runtime_error("no record is of this kind");
    }
}

}  // namespace

int main() {
    Setup setup;
    History history;
    std::string line;
    try {
        if (!std::getline(std::cin, line) || line != "history 1") throw std::runtime_error("expected \"history 1\"");
        while (std::getline(std::cin, line)) {
            Fields fields(line);
            const auto kind = fields.text();
            if (!read_setting(kind, fields, setup)) read_event(kind, fields, setup, history);
        }
    } catch (const std::exception& error) {
        fmt::print(stderr, "judge: \"{}\": {}\n", line, error.what());
        return 2;
    }
    history.sources.resize(setup.keys.size());
    auto status = 0;
    for (const auto check : {check_load, check_answers}) {
        try {
            check(setup, history);
        } catch (const Violation& violation) {
            fmt::print("promise {}: {}\n", violation.promise, violation.story);
            status = 1;
        }
    }
    return status;
}
