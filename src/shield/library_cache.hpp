#pragma once

#include <snowshed/detail/raw_cache.hpp>

#include "core/engine.hpp"

namespace snowshed {

/// One typed cache's calls, turned into the engine's.
class LibraryCache final : public detail::RawCache {
public:
    using Decode = decltype(detail::RawTypes::decode);

    LibraryCache(Engine& engine, Scheduler& callbacks, const Rule& rule, Decode decode);

    detail::RawResult get(detail::KeyParts key) override;
    detail::RawResult get(std::int64_t key) override;
    bool peek(detail::KeyParts key, detail::RawResult& result) override;
    void start(detail::KeyParts key, std::function<void(detail::RawResult)> done) override;
    std::vector<detail::RawResult> get_many(detail::KeyParts parts, std::size_t keys) override;
    WriteResult write(detail::KeyParts key, std::optional<std::string> value) override;
    WriteResult invalidate_prefix(std::optional<std::string_view> prefix) override;
    WarmResult warm(const std::function<void(const std::function<void(detail::KeyParts)>&)>& each_key,
                    const std::function<void(std::size_t, std::size_t)>& on_progress) override;
    [[nodiscard]] std::vector<std::pair<std::string_view, std::uint64_t>> counters() const override;

private:
    /// The whole key; an error if the parts could not be read back from it.
    [[nodiscard]] Expected<std::string> spell(detail::KeyParts key) const;

    [[nodiscard]] Hit recall(const Pin& pin, detail::KeyParts key);
    [[nodiscard]] detail::RawResult result_of(const Pin& pin, const Hit& hit) const;
    [[nodiscard]] detail::RawResult decode_entry(const Hit& hit) const;
    [[nodiscard]] detail::RawResult decode(Outcome outcome, std::string_view bytes) const;
    [[nodiscard]] detail::RawResult result_of(std::string_view name, const Answer& answer) const;

    Engine& engine_;
    Scheduler& callbacks_;
    const Rule& rule_;
    Decode decode_;
    /// Different parts could join into one key: ("a:b", "c") and ("a", "b:c").
    bool may_be_ambiguous_;
};

}  // namespace snowshed
