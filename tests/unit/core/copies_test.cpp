#include "core/memory/copies.hpp"

#include <gmock/gmock.h>

#include "support/timeline.hpp"

namespace snowshed {
namespace {

TEST(CopiesAfterAReload, AreJustThoseWhoseRuleStillHasTheKey) {
    const std::array patterns{"a:*", "a:b:*", "*:c", "a:{n:int}", "b:*", "*"};
    const std::array keys{"a:1", "a:b:1", "a:b:c", "a:c", "b:c", "b:1", "z"};
    sim::Timeline dice;
    sim::FakeScheduler scheduler(dice);
    RuleSet rules;
    Copies copies(scheduler, rules, 100'000, {});
    std::vector<const Rule*> all;
    all.reserve(patterns.size());
    for (const auto* const text : patterns) all.push_back(&rules.make({.pattern = *KeyPattern::parse(text)}, {}));
    const Copy copy{std::make_shared<const std::string>("v"), dice.now(), {dice.now() + 1h}};

    for (auto reload = 0; reload < 500; ++reload) {
        std::map<std::string_view, const Rule*> owners;
        for (const auto* const key : keys) {
            if (const auto* const rule = rules.find({0, key})) copies.keep(*(owners[key] = rule), key, copy, 0s);
        }
        const auto before = rules.all();
        std::ranges::shuffle(all, dice.random);
        rules.replace(std::span(all).first(dice.below(all.size() + 1)));
        copies.forget_disowned(before);
        for (const auto& [key, owner] : owners) {
            ASSERT_EQ(copies.memory().find({0, key}) != nullptr, rules.find({0, key}) == owner) << key;
        }
    }
}

}  // namespace
}  // namespace snowshed
