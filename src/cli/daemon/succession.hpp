// What a reload means: which parts of the settings in force carry over into those that were read again.
#pragma once

#include <vector>

#include "cli/settings/config.hpp"

namespace snowshed::cli {

struct Succession {
    /// For each new rule: the position of the old one that stays in force for it, if there is one.
    std::vector<std::optional<std::size_t>> kept;
    /// The new rules whose warm-up is due even if the fleet has done one.
    std::vector<std::size_t> cold;
    /// Connections that no new rule uses.
    std::vector<std::shared_ptr<origins::Origin>> retired;
    bool keeps_feeds = false;
    bool keeps_warmer = false;
};

/// The settings that differ and that only a restart can put into effect.
[[nodiscard]] Faults needing_restart(const Config& before, const Config& after);

/// Also moves `after` onto the connections of the origins that have not changed. Does no IO.
/// `outdated` is what `Lineage::move_on` gives.
[[nodiscard]] Succession plan_succession(const Config& before, Config& after, const std::vector<Key>& outdated);

}  // namespace snowshed::cli
