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
    std::vector<HeldRule> all;
    all.reserve(patterns.size());
    for (const auto* const text : patterns) all.emplace_back(&rules.make({.pattern = *KeyPattern::parse(text)}, {}));
    const Copy copy{std::make_shared<const std::string>("v"), dice.now(), {dice.now() + 1h}};

    for (auto reload = 0; reload < 500; ++reload) {
        std::map<std::string_view, HeldRule> owners;
        for (const auto* const key : keys) {
            if (const auto rule = rules.find({0, key})) copies.keep(*(owners[key] = rule), key, copy, 0s);
        }
        std::ranges::shuffle(all, dice.random);
        copies.forget_disowned(rules.replace(std::span(all).first(dice.below(all.size() + 1))));
        for (const auto& [key, owner] : owners) {
            ASSERT_EQ(copies.memory().find({0, key}) != nullptr, rules.find({0, key}) == owner) << key;
        }
    }
}

}  // namespace
}  // namespace snowshed
