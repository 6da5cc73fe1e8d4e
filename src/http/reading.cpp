#include "http/reading.hpp"

#include <algorithm>

namespace snowshed::http {
namespace {

using std::string_view_literals::operator""sv;

std::int64_t whole_seconds(Duration duration) {
    return std::chrono::floor<std::chrono::seconds>(duration).count();
}

class EntityTag {
public:
    explicit EntityTag(std::uint64_t hash) {
        text_.front() = text_.back() = '"';
        for (std::size_t i = text_.size() - 2; i > 0; --i, hash >>= 4U) text_[i] = "0123456789abcdef"[hash & 15U];
    }

    [[nodiscard]] std::string_view text() const { return {text_.data(), text_.size()}; }
    /// No tag holds a quote, so a search of the list is RFC 9110's weak comparison.
    [[nodiscard]] bool is_among(std::string_view tags) const {
        return tags == "*" || tags.find(text()) != std::string_view::npos;
    }

private:
    std::array<char, 18> text_;
};

void write_freshness(Response& response, const Reading& reading, const Audience& audience) {
    const bool stale = reading.outcome == Outcome::stale;
    const auto source = !reading.loaded ? "Snowshed; hit"sv : stale ? "Snowshed; fwd=stale"sv : "Snowshed; fwd=miss"sv;
    const auto ttl = whole_seconds(reading.fresh_for);
    response.header("Cache-Status", source, "; ttl=", ttl, "; detail=", name_of(reading.outcome));

    auto age = std::max<std::int64_t>(whole_seconds(reading.age), 0);
    const auto period = whole_seconds(audience.max_age);
    if (stale || reading.uncacheable) {
        response.header("Cache-Control", "no-store");
    } else if (period == 0 || ttl <= 0) {
        response.header("Cache-Control", "no-cache");
    } else {
        // Most caches take Age off max-age, so the whole age would make an old, valid value useless to them. nginx
        // does not, so adding the age to max-age would make it keep the value too long. An Age that starts again
        // every period is right for both.
        age %= period;
        response.header("Cache-Control", "max-age=", std::min(period, ttl));
    }
    response.header("Age", age);
}

}  // namespace

void write_reading(Response response, const Reading& reading, const Audience& audience,
                   std::string_view if_none_match) {
    const auto outcome = reading.outcome;
    const auto type = audience.is_json ? "application/json"sv : "application/octet-stream"sv;
    if (outcome >= Outcome::fallback) {
        is_error(outcome) ? response.unavailable()
                          : response.status(has_value(outcome) ? Status::ok : Status::not_found);
        const bool hit = outcome == Outcome::missing && !reading.loaded;
        response.header("Cache-Status", hit ? "Snowshed; hit" : "Snowshed; fwd=miss", "; detail=", name_of(outcome));
        if (outcome == Outcome::fallback) return response.header("Cache-Control", "no-store").body(type, reading.bytes);
        return response.explain(is_error(outcome) ? reading.bytes : "the origin has no such key");
    }

    const EntityTag tag(reading.digest);
    const bool unchanged = tag.is_among(if_none_match);
    response.status(unchanged ? Status::not_modified : Status::ok).header("ETag", tag.text());
    write_freshness(response, reading, audience);
    if (audience.needs_token) response.header("Vary", "Authorization");
    unchanged ? response.end() : response.body(type, reading.bytes);
}

}  // namespace snowshed::http
