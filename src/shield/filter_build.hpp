#pragma once

#include "core/engine.hpp"
#include "core/rules/key_list.hpp"

namespace snowshed {

/// Runs the `exists` query and gives the engine the filter. Blocks. Says how many rows it holds; nothing if changes
/// went unheard meanwhile. A `Fault::input` means that the rule must have no filter.
[[nodiscard]] Expected<std::optional<std::size_t>> build_filter(Engine& engine, const Rule& rule, const KeyList& rows,
                                                                const std::stop_token& stop);

/// For `check`, with no engine: tries the query, and whether the origin matches its ids exactly. Blocks.
[[nodiscard]] Expected<void> check_filter(const RuleSettings& rule, const KeyList& rows, Duration timeout);

}  // namespace snowshed
