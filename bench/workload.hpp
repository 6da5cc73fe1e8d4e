// What bench_load sends, and the replies that it must get. A key is "bench:10000000" and an eight-digit stamp; its
// value is the stamp and then filler. So a request is a template with stamps written into it, and a reply is compared
// with a template and never parsed: the load stays cheaper than the fastest server, and still checks every byte.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/random.hpp"
#include "resp/writer.hpp"

namespace snowshed::bench {

using Stamp = std::array<char, 8>;

/// Bytes with places for stamps. The nth place takes the nth stamp, or the first if there is only one.
class Template {
public:
    /// Each run of eight # is a place.
    explicit Template(std::string text) : text_(std::move(text)) {
        for (auto at = text_.find('#'); at != std::string::npos; at = text_.find('#', at + sizeof(Stamp))) {
            places_.push_back(at);
        }
    }

    [[nodiscard]] std::size_t size() const { return text_.size(); }

    void append_to(std::string& out, std::span<const Stamp> stamps) const {
        const auto start = out.size();
        out += text_;
        for (std::size_t i = 0; i < places_.size(); ++i) {
            std::memcpy(&out[start + places_[i]], &stamps[i < stamps.size() ? i : 0], sizeof(Stamp));
        }
    }

    [[nodiscard]] bool matches(const char* bytes, std::span<const Stamp> stamps) const {
        std::size_t from = 0;
        for (std::size_t i = 0; i < places_.size(); from = places_[i++] + sizeof(Stamp)) {
            if (std::memcmp(bytes + from, &text_[from], places_[i] - from) != 0 ||
                std::memcmp(bytes + places_[i], &stamps[i], sizeof(Stamp)) != 0) {
                return false;
            }
        }
        return std::memcmp(bytes + from, &text_[from], text_.size() - from) == 0;
    }

private:
    std::string text_;
    std::vector<std::size_t> places_;
};

struct Exchange {
    Template request;
    Template reply;
};

struct Request {
    const Exchange* exchange;
    std::span<const Stamp> stamps;
};

/// An endless series of requests, in one of these modes:
///
///     get, mget   read keys that exist; an MGET has 100
///     set, fill   write them; a fill has a TTL
///     mixed       nine reads to one write
///     miss        read a key that is absent, and then fill it; no key comes twice
///     del         delete keys that are absent
class Workload {
public:
    Workload(std::string_view mode, std::size_t value_bytes, std::size_t keys)
        : keys_per_request_(mode == "mget" ? 100 : 1), passes_(mode == "miss" ? 1 : 4) {
        const std::string key = "bench:10000000########";
        std::string value = "########";
        while (value.size() < value_bytes) value += static_cast<char>('a' + value.size() % 26);
        const auto exchange = [](std::initializer_list<std::string_view> words, std::string_view reply) {
            return Exchange{Template(resp::command(words)), Template(std::string(reply))};
        };
        const auto fill = exchange({"SET", key, value, "EX", "36000"}, resp::ok);
        if (mode == "get") cycle_ = {exchange({"GET", key}, resp::bulk(value))};
        if (mode == "mget") cycle_ = {read_many(key, value)};
        if (mode == "set") cycle_ = {exchange({"SET", key, value}, resp::ok)};
        if (mode == "fill") cycle_ = {fill};
        if (mode == "del") cycle_ = {exchange({"DEL", key}, ":0\r\n")};
        if (mode == "mixed") {
            cycle_.assign(9, exchange({"GET", key}, resp::bulk(value)));
            cycle_.push_back(fill);
        }
        if (mode == "miss") {
            cycle_ = {exchange({"GET", key}, resp::nil(resp::Protocol::resp2))};
            sequel_ = {fill};
        }
        if (cycle_.empty()) throw std::runtime_error("no such mode: " + std::string(mode));

        // Every key once a pass, in a new order each pass.
        std::vector<int> order(keys - keys % keys_per_request_);
        std::iota(order.begin(), order.end(), 10'000'000);
        Random random(Random::fresh_seed());  // or a small cache would learn how every run begins
        for (int pass = 0; pass < passes_; ++pass) {
            std::ranges::shuffle(order, random);
            for (const int id : order) std::to_string(id).copy(stamps_.emplace_back().data(), sizeof(Stamp));
        }
    }

    [[nodiscard]] Request next() {
        if (next_stamp_ == stamps_.size()) {
            if (passes_ == 1) throw std::runtime_error("every key has been missed: give more keys or less time");
            next_stamp_ = 0;
        }
        if (++turn_ == cycle_.size()) turn_ = 0;
        const auto first = std::exchange(next_stamp_, next_stamp_ + keys_per_request_);
        return {&cycle_[turn_], std::span(stamps_).subspan(first, keys_per_request_)};
    }

    /// What is sent for the same keys once a pipeline has been answered, if anything.
    [[nodiscard]] const Exchange* sequel() const { return sequel_.empty() ? nullptr : &sequel_.front(); }

private:
    [[nodiscard]] Exchange read_many(std::string_view key, std::string_view value) const {
        std::vector<std::string_view> words(1 + keys_per_request_, key);
        words.front() = "MGET";
        std::string reply;
        resp::write_array(reply, keys_per_request_);
        for (std::size_t i = 0; i < keys_per_request_; ++i) resp::write_bulk(reply, value);
        return {Template(resp::command(words)), Template(reply)};
    }

    std::size_t keys_per_request_;
    int passes_;
    std::vector<Exchange> cycle_, sequel_;
    std::vector<Stamp> stamps_;
    std::size_t turn_ = 0, next_stamp_ = 0;
};

}  // namespace snowshed::bench
