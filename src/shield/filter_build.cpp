// A filter knows ids byte for byte. If the database also finds row `abc` for `ABC`, `abc ` or `0abc`, the filter would
// refuse a row that exists, so those spellings are tried on the rule's own loader before a filter is trusted.
#include "shield/filter_build.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.hpp"
#include "shield/waiting.hpp"
#include "shield/warm_up.hpp"

namespace snowshed {
namespace {

/// Other spellings of the first ids that have any.
class Respellings {
public:
    explicit Respellings(const KeyPattern& pattern)
        : pattern_(pattern), has_letters_(pattern.placeholders().size()), parts_(has_letters_.size()) {
        for (std::size_t i = 0; i < parts_.size(); ++i) has_letters_[i] = pattern.placeholders()[i].is_integer;
    }

    void see(std::string_view key) {
        if (std::ranges::count(has_letters_, false) == 0 || !pattern_.match(key, parts_)) return;
        const bool is_first = keys_.empty();
        for (std::size_t i = 0; i < parts_.size(); ++i) {
            if (has_letters_[i]) continue;
            std::string part(parts_[i]);
            if (is_first) {
                add(i, part + " ");
                add(i, "0" + part);
            }
            const auto letter = std::ranges::find_if(part, [](unsigned char each) { return std::isalpha(each) != 0; });
            if (letter == part.end()) continue;
            *letter ^= 'a' ^ 'A';
            add(i, part);
            has_letters_[i] = true;
        }
    }

    /// `begin_query` gives something to hold while each query runs.
    template <class BeginQuery>
    Expected<void> check(Loader& loader, Duration timeout, BeginQuery begin_query) const {
        for (const auto& key : keys_) {
            const auto held = begin_query();
            if (!held) return fail(held.error());
            auto [done, result] = awaitable<LoadResult>();
            loader.load({.keys = {key}, .deadline = Clock::now() + timeout}, done);
            const auto loaded = result.get();
            if (!loaded) return fail(Fault::origin, "{}", loaded.error().message);
            if (loaded->front().state != Loaded::State::alias) continue;
            return fail(
                Fault::input,
                "the database finds a row for \"{}\", which is spelled otherwise, so a filter would refuse rows "
                "that exist: use {{name:int}}, or a column that is compared byte for byte",
                printable(key));
        }
        return {};
    }

private:
    void add(std::size_t position, std::string_view part) {
        auto parts = parts_;
        parts[position] = part;
        if (auto key = pattern_.spell(parts)) keys_.insert(std::move(*key));
    }

    const KeyPattern& pattern_;
    std::vector<bool> has_letters_;
    std::vector<std::string_view> parts_;
    std::set<std::string> keys_;
};

}  // namespace

Expected<std::optional<std::size_t>> build_filter(Engine& engine, const Rule& rule, const KeyList& rows,
                                                  const std::stop_token& stop) {
    const auto begin_query = [&] { return borrow_permit(engine, rule, stop); };
    auto permit = begin_query();
    if (!permit) return fail(permit.error());
    const auto build = await<Filters::Build>(stop, [&](auto done) { engine.begin_filter(rule, std::move(done)); });
    if (!build) return std::nullopt;

    std::vector<std::uint64_t> hashes;
    Respellings respellings(rule.pattern);
    auto listed = rows(stop, [&](std::string_view key) {
        hashes.push_back(engine.hash({rule.db, key}));
        respellings.see(key);
        return true;
    });
    permit->reset();
    if (listed) listed = respellings.check(*rule.loader, rule.load_timeout, begin_query);
    const auto filter = listed ? std::make_shared<BloomFilter>(hashes) : nullptr;
    const auto taken =
        await<bool>(stop, [&](auto done) { engine.finish_filter(rule, *build, filter, std::move(done)); });
    return listed.map([&] { return taken.value_or(false) ? std::optional(hashes.size()) : std::nullopt; });
}

Expected<void> check_filter(const RuleSettings& rule, const KeyList& rows, Duration timeout) {
    constexpr std::size_t enough = 1000;
    Respellings respellings(rule.pattern);
    std::size_t seen = 0;
    const auto listed = rows({}, [&](std::string_view key) {
        respellings.see(key);
        return ++seen < enough;
    });
    return listed.and_then([&] { return respellings.check(*rule.loader, timeout, [] { return Expected<void>(); }); });
}

}  // namespace snowshed
