#include <algorithm>
#include <deque>
#include <snowshed/shield.hpp>

#include "base/text.hpp"
#include "shield/library_cache.hpp"
#include "shield/node.hpp"
#include "shield/user_loader.hpp"

namespace snowshed {
namespace {

template <class T>
T value_or_throw(Expected<T> result, std::string_view subject) {
    if (!result) throw SetupError(fmt::format("{}: {}", printable(subject), result.error().message));
    return std::move(*result);
}

void throw_if(const std::optional<SettingFault>& fault, std::string_view subject) {
    if (fault) throw SetupError(fmt::format("{}: {}: {}", printable(subject), fault->setting, fault->message));
}

/// The pattern, with its placeholders made integers where the key's parts are.
KeyPattern typed_pattern(std::string_view text, const std::vector<bool>& part_is_integer) {
    const auto pattern = value_or_throw(KeyPattern::parse(text), text);
    const auto& placeholders = pattern.placeholders();
    if (pattern.has_wildcard() || placeholders.size() != part_is_integer.size()) {
        throw SetupError(
            fmt::format("{}: the key type needs {} placeholder(s) and no *", printable(text), part_is_integer.size()));
    }
    std::string typed;
    for (std::size_t i = 0; i <= placeholders.size(); ++i) {
        for (const char letter : pattern.literals()[i]) typed.append(letter == '{' || letter == '}' ? 2 : 1, letter);
        if (i == placeholders.size()) break;
        typed += fmt::format("{{{}{}}}", placeholders[i].name,
                             part_is_integer[i] || placeholders[i].is_integer ? ":int" : "");
    }
    return value_or_throw(KeyPattern::parse(typed), text);
}

}  // namespace

/// Everything that a Shield and its caches share. It is changed only on the engine's thread.
class detail::Runtime {
public:
    explicit Runtime(const ShieldOptions& options) {
        if (options.nodes == 0) throw SetupError("nodes: must be at least 1");
        Node::Options node_options{.state_dir = options.state_dir, .memory = options.memory, .nodes = options.nodes};
        if (!options.redis.empty()) node_options.redis = value_or_throw(redis::Url::parse(options.redis), "redis");
        db_ = node_options.redis ? node_options.redis->db : 0;
        engine_thread_.call([&] { node_ = value_or_throw(Node::open(engine_thread_.loop(), node_options), "Shield"); });
    }

    ~Runtime() {
        callback_thread_.call([] {});
        engine_thread_.call([this] { node_.reset(); });
    }

    [[nodiscard]] bool is_on_own_thread() {
        return callback_thread_.loop().is_current() || engine_thread_.loop().is_current();
    }

    void close() {
        engine_thread_.call([this] { node_->engine().close("the Shield is gone"); });
        pool_.reset();
        // A loader may hold a cache, and so this runtime.
        for (const auto& loader : loaders_) loader->retire();
        callback_thread_.call([] {});
    }

    OriginId add_origin(std::string_view name, const OriginOptions& options) {
        throw_if(find_fault(options), name);
        OriginId id = 0;
        engine_thread_.call([&] {
            if (std::ranges::count(origin_names_, name) > 0)
                throw SetupError(printable(name) + ": there is such an origin already");
            id = node_->add_origin(origin_names_.emplace_back(name), options);
        });
        return id;
    }

    RawCache& add_cache(std::string_view text, OriginId origin, const CacheOptions& options, const RawTypes& types) {
        throw_if(find_fault(options, true), text);
        const auto pattern = typed_pattern(text, types.part_is_integer);
        RawCache* added = nullptr;
        engine_thread_.call([&] {
            auto& engine = node_->engine();
            const auto rules = engine.rules().all();
            if (std::ranges::any_of(rules, [&](const auto& rule) { return rule->pattern.text() == pattern.text(); })) {
                throw SetupError(printable(text) + ": there is such a cache already");
            }
            if (rules.size() == RuleSet::most_rules)
                throw SetupError(fmt::format("a Shield has at most {} caches", rules.size()));
            const auto& loader = loaders_.emplace_back(std::make_shared<UserLoader>(engine, *pool_, pattern, types));
            const auto& rule = node_->add_rule(
                {.pattern = pattern, .db = db_, .options = options, .origin = origin, .loader = loader, .typed = true});
            added = &caches_.emplace_back(engine, callback_thread_.loop(), rule, types);
        });
        return *added;
    }

private:
    std::deque<LibraryCache> caches_;
    net::LoopThread engine_thread_{"snowshed"};
    net::LoopThread callback_thread_{"snowshed-call"};
    std::optional<ThreadPool> pool_{"snowshed-load"};
    std::unique_ptr<Node> node_;
    Database db_ = 0;
    std::vector<std::string> origin_names_;
    std::vector<std::shared_ptr<UserLoader>> loaders_;
};

Shield::Shield(const ShieldOptions& options)
    : runtime_(new detail::Runtime(options), [](detail::Runtime* runtime) {
          // A callback may hold the last cache, and a thread cannot wait for its own end.
          if (runtime->is_on_own_thread()) return std::thread([runtime] { delete runtime; }).detach();
          delete runtime;
      }) {}

Shield::~Shield() {
    runtime_->close();
}

Origin Shield::origin(std::string_view name, const OriginOptions& options) {
    return {runtime_.get(), runtime_->add_origin(name, options)};
}

std::shared_ptr<detail::RawCache> Shield::add_cache(std::string_view pattern, Origin origin,
                                                    const CacheOptions& options, const detail::RawTypes& types) {
    if (origin.owner_ != runtime_.get()) throw SetupError(printable(pattern) + ": the origin is another Shield's");
    return {runtime_, &runtime_->add_cache(pattern, origin.id_, options, types)};
}

}  // namespace snowshed
