#pragma once

#include <memory>
#include <snowshed/detail/raw_cache.hpp>

#include "base/thread_pool.hpp"
#include "core/rules/key_pattern.hpp"
#include "core/rules/loader.hpp"

namespace snowshed {

class Engine;

/// Runs the application's loader, in any of its forms, on a pool.
class UserLoader final : public Loader {
public:
    UserLoader(const Engine& engine, ThreadPool& pool, KeyPattern pattern, const detail::RawTypes& types);

    [[nodiscard]] std::size_t batch_limit() const override { return batch_limit_; }
    void load(LoadRequest request, Done done) override;
    /// Destroys the application's callable, once no load runs and none will start.
    void retire() { load_ = nullptr; }

    /// The load that this thread is running for this engine; 0 if none.
    [[nodiscard]] static LoadId current_load(const Engine& engine);

private:
    const Engine& engine_;
    ThreadPool& pool_;
    std::shared_ptr<const KeyPattern> pattern_;
    std::function<void(const std::shared_ptr<detail::RawLoad>&)> load_;
    std::size_t batch_limit_;
};

}  // namespace snowshed
