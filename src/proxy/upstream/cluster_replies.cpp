#include "proxy/upstream/cluster_replies.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <charconv>

#include "base/random.hpp"
#include "resp/writer.hpp"

namespace snowshed::proxy {
namespace {

using resp::Reply;

// Together they leave a cursor below 2^53, which is as much as some clients keep of a number.
constexpr std::uint64_t most_shards = 1024;
constexpr std::uint64_t fingerprints = 256;

std::uint64_t fingerprint(const redis::Layout& layout) {
    boost::crc_32_type crc;
    for (const auto& primary : layout.primaries) {
        const auto address = primary.endpoint.to_string();
        crc.process_bytes(address.data(), address.size());
    }
    return crc.checksum() % fingerprints;
}

std::optional<std::uint64_t> read_number(std::string_view text) {
    std::uint64_t number = 0;
    const auto [stop, fault] = std::from_chars(text.begin(), text.end(), number);
    return fault == std::errc() && stop == text.end() ? std::optional(number) : std::nullopt;
}

std::string concatenate(std::span<const std::string_view> parts) {
    std::size_t count = 0;
    std::size_t size = 16;
    for (const auto part : parts) {
        if (!part.starts_with('*') && !part.starts_with('~')) return resp::error("ERR a shard's reply is not a list");
        count += read_number(part.substr(1, part.find('\r') - 1)).value_or(0);
        size += part.size();
    }
    std::string whole;
    whole.reserve(size);
    resp::write_array(whole, count);
    for (const auto part : parts) whole.append(part, part.find('\n') + 1);
    return whole;
}

std::string all_true(std::span<const std::string_view> parts) {
    std::vector<bool> truths(Reply(parts.front()).elements().size(), true);
    for (const auto& part : parts) {
        const auto answers = Reply(part).elements();
        for (std::size_t at = 0; at < truths.size(); ++at) {
            if (at >= answers.size() || answers[at].integer() == 0) truths[at] = false;
        }
    }
    std::string whole;
    resp::write_array(whole, truths.size());
    for (const bool truth : truths) resp::write_integer(whole, truth ? 1 : 0);
    return whole;
}

std::string pick(std::span<const std::string_view> parts) {
    const auto start = Random::fresh_seed() % parts.size();
    for (std::size_t step = 0; step < parts.size(); ++step) {
        if (const auto& part = parts[(start + step) % parts.size()]; !Reply(part).is_nil()) return std::string(part);
    }
    return std::string(parts.front());
}

}  // namespace

std::string merge_replies(Merge merge, std::span<const std::string_view> parts) {
    const auto decisive = std::ranges::find_if(
        parts, [&](std::string_view part) { return Reply(part).is_error() != (merge == Merge::any_success); });
    if (decisive != parts.end()) return std::string(*decisive);
    if (merge == Merge::concatenate) return concatenate(parts);
    if (merge == Merge::all_true) return all_true(parts);
    if (merge == Merge::random) return pick(parts);
    if (merge != Merge::sum) return std::string(parts.front());
    std::uint64_t sum = 0;
    for (const auto& part : parts) sum += static_cast<std::uint64_t>(Reply(part).integer());
    return resp::integer(static_cast<std::int64_t>(sum));
}

std::string standalone_info(const Reply& info) {
    if (info.is_error()) return std::string(info.frame());
    std::string text(info.text());
    const auto replace = [&](std::string_view old, std::string_view by) {
        if (const auto at = text.find(old); at != std::string::npos) text.replace(at, old.size(), by);
    };
    replace("_mode:cluster\r\n", "_mode:standalone\r\n");
    replace("\ncluster_enabled:1\r\n", "\ncluster_enabled:0\r\n");
    if (!info.frame().starts_with('=')) return resp::bulk(text);
    return resp::bulk("txt:" + text).replace(0, 1, "=");
}

std::optional<ScanCursor> ScanCursor::read(std::string_view text, const redis::Layout& layout) {
    const auto number = read_number(text);
    if (!number) return std::nullopt;
    const ScanCursor cursor{*number / fingerprints % most_shards, *number / fingerprints / most_shards};
    const bool stands = *number % fingerprints == fingerprint(layout) && cursor.shard < layout.primaries.size();
    return stands ? cursor : ScanCursor{};
}

std::string ScanCursor::answer(const Reply& reply, const redis::Layout& layout) const {
    const auto parts = reply.elements();
    if (parts.size() != 2) return std::string(reply.frame());
    const auto next_within = read_number(parts[0].text()).value_or(0);
    const auto next_shard = next_within == 0 ? shard + 1 : shard;
    const auto next = (next_within * most_shards + next_shard) * fingerprints + fingerprint(layout);
    std::string whole;
    resp::write_array(whole, 2);
    resp::write_bulk(whole, std::to_string(next_shard == layout.primaries.size() ? 0 : next));
    return whole.append(parts[1].frame());
}

}  // namespace snowshed::proxy
