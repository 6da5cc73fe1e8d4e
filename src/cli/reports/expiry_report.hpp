// The words in which `audit` and `respread` give their findings.
#pragma once

#include <string>

#include "audit/scan.hpp"

namespace snowshed::cli {

/// How many keys were read, and which could not be.
[[nodiscard]] std::string scan_report(const audit::ScanSummary& scan, const audit::Forecast& forecast);
/// The largest mass expiries, or that there is none.
[[nodiscard]] std::string moments_report(const audit::ScanSummary& scan, const audit::Forecast& forecast);
/// Commands for a shell and rules for a settings file. Empty if there is nothing to propose.
[[nodiscard]] std::string proposals_report(const audit::Forecast& forecast);

}  // namespace snowshed::cli
