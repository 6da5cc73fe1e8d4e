// The kinds of value that settings take. Each reads one from the file and shows it again.
#pragma once

#include <fmt/format.h>

#include <array>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "cli/settings/setting_table.hpp"
#include "wording/quantity.hpp"
#include "wording/spelling.hpp"

namespace snowshed::cli::types {

struct Bytes {
    static Expected<std::string> read(const Value& value) {
        if (!value.quoted) return fail(Fault::input, "must be in quotes");
        return value.text;
    }
    static std::string show(const std::string& text) { return text; }
};

struct Text : Bytes {
    static Expected<std::string> read(const Value& value) {
        if (value.text.empty()) return fail(Fault::input, "is empty: give it a value or leave it out");
        return Bytes::read(value);
    }
};

struct Secret : Text {
    static std::string show(const std::string& text) { return text.empty() ? "" : "(hidden)"; }
};

struct Path : Text {
    static Expected<std::string> read(const Value& value) {
        if (value.text.starts_with("~/")) return fail(Fault::input, "~ means nothing here: write ${{HOME}}");
        return Text::read(value).map(
            [&](const auto& path) { return (value.folder / path).lexically_normal().string(); });
    }
};

struct Address {
    static Expected<net::Endpoint> read(const Value& value) {
        if (value.text.find("://") != std::string::npos)
            return fail(Fault::input, "is HOST:PORT or unix:PATH, not a URL");
        auto endpoint = net::Endpoint::parse(value.text);
        if (endpoint && !endpoint->path.empty()) endpoint->path = (value.folder / endpoint->path).lexically_normal();
        return endpoint;
    }
    static std::string show(const net::Endpoint& endpoint) { return endpoint.to_string(); }
};

struct AddressOrOff {
    static Expected<std::optional<net::Endpoint>> read(const Value& value) {
        if (same_word(value.text, "off") || value.text == "false") return std::nullopt;
        return Address::read(value);
    }
    static std::string show(const std::optional<net::Endpoint>& endpoint) {
        return endpoint ? endpoint->to_string() : "off";
    }
};

struct RedisUrl {
    static Expected<redis::Url> read(const Value& value) {
        auto url = Text::read(value).and_then(redis::Url::parse);
        if (!url) return url;
        const auto anchor = [&](std::string& path) {
            if (!path.empty()) path = (value.folder / path).lexically_normal();
        };
        for (auto* path : {&url->tls_files.authority, &url->tls_files.certificate, &url->tls_files.key}) anchor(*path);
        for (auto& seed : url->seeds) anchor(seed.path);
        return url;
    }
    static std::string show(const redis::Url& url) { return url.to_string(); }
};

struct Pattern {
    static Expected<KeyPattern> read(const Value& value) { return Text::read(value).and_then(KeyPattern::parse); }
    static std::string show(const KeyPattern& pattern) { return pattern.text(); }
};

template <unsigned Least, unsigned Most = 1'000'000'000>
struct Count {
    static Expected<unsigned> read(const Value& value) {
        const auto number = parse_integer(value.text);
        if (!number || std::cmp_less(*number, Least) || std::cmp_greater(*number, Most)) {
            return fail(Fault::input, "\"{}\" is not a whole number from {} to {}", value.text, Least, Most);
        }
        return static_cast<unsigned>(*number);
    }
    static std::string show(unsigned count) { return count < Least ? "" : fmt::format("{}", count); }
};

template <auto Parse, auto Format>
struct Quantity {
    static auto read(const Value& value) { return Parse(value.text); }
    static std::string show(const auto& amount) { return Format(amount); }
};

using Period = Quantity<parse_duration, format_duration>;
using PeriodOrRange = Quantity<parse_ttl, format_ttl>;
using Size = Quantity<parse_size, format_size>;
using Share = Quantity<parse_share, format_share>;

/// One of some words, which stands for the enumerator, or the boolean, of its position.
template <class Result, const auto& Words>
struct Choice {
    static Expected<Result> read(const Value& value) {
        for (std::size_t i = 0; i < Words.size(); ++i) {
            if (same_word(value.text, Words[i])) return static_cast<Result>(i);
        }
        return fail(Fault::input, "\"{}\" is not one of {}{}", value.text, fmt::join(Words, ", "),
                    suggestion(value.text, Words));
    }
    static std::string show(Result result) { return std::string(Words.at(static_cast<std::size_t>(result))); }
};

template <class Type>
struct Optional : Type {
    static std::string show(const auto& maybe) { return maybe ? Type::show(*maybe) : ""; }
};

}  // namespace snowshed::cli::types
