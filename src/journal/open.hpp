#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/scheduler.hpp"
#include "core/interface/journal.hpp"

namespace snowshed::journal {

/// Past either, the records of the largest rule collapse into one record for its prefix.
struct Limits {
    std::size_t records = 1'000'000;
    /// The keys, and a little for each record.
    std::size_t bytes = std::size_t{128} << 20U;
};

/// Makes and locks the folder, and reads and verifies the whole log. With an empty `state_dir` the log is kept in
/// memory. The scheduler must outlive the journal, whose destructor writes what is queued but calls nothing back.
[[nodiscard]] Expected<std::unique_ptr<Journal>> open(Scheduler& scheduler, const std::string& state_dir,
                                                      Limits limits = {});

}  // namespace snowshed::journal
