#pragma once

#include <snowshed/detail/raw_cache.hpp>

#include "core/engine.hpp"

namespace snowshed {

/// One typed cache's calls, turned into the engine's.
class LibraryCache final : public detail::RawCache {
public:
    LibraryCache(Engine& engine, Scheduler& callbacks, const Rule& rule, const detail::RawTypes& types);

    detail::RawResult peek(detail::KeyParts key) override;
    detail::RawResult peek(std::int64_t key) override;
    detail::RawResult peek(std::string_view key) override;
    void prefetch(std::span<const std::int64_t> keys) override;
    void start(detail::KeyParts key, std::function<void(detail::RawResult)> done) override;
    std::vector<detail::RawResult> read(detail::KeyParts parts, std::size_t keys) override;
    WriteResult write(detail::KeyParts key, std::optional<std::string> value) override;
    WriteResult invalidate_prefix(std::optional<std::string_view> prefix) override;
    WarmResult warm(const std::function<void(const std::function<void(detail::KeyParts)>&)>& each_key,
                    const std::function<void(std::size_t, std::size_t)>& on_progress) override;
    [[nodiscard]] std::vector<std::pair<std::string_view, std::uint64_t>> counters() const override;

private:
    /// The whole key; an error if the parts could not be read back from it.
    [[nodiscard]] Expected<std::string> spell(detail::KeyParts key) const;

    template <class Part>
    [[nodiscard]] detail::RawResult peek_part(Part part);
    [[nodiscard]] Hit recall_whole(const Pin& pin, detail::KeyParts key);
    [[nodiscard]] detail::RawResult result_of(const Pin& pin, const Hit& hit) const;
    [[nodiscard]] detail::RawResult decode_entry(const Hit& hit) const;
    [[nodiscard]] detail::RawResult decode(Outcome outcome, std::string_view bytes) const;
    [[nodiscard]] detail::RawResult result_of(std::string_view name, const Answer& answer) const;

    Engine& engine_;
    Scheduler& callbacks_;
    const Rule& rule_;
    decltype(detail::RawTypes::decode) decode_;
    const bool may_be_ambiguous_;
    const bool is_numbered_;
};

}  // namespace snowshed
