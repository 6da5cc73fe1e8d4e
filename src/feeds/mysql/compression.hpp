// Both servers' compressed events. None means malformed, or more than 64 MiB when unpacked.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace snowshed::feeds::mysql {

/// MariaDB's statement or rows, under `log_bin_compress`.
[[nodiscard]] std::optional<std::string> unpack_part(std::string_view packed);
/// The events of MySQL's transaction, under `binlog_transaction_compression`.
[[nodiscard]] std::optional<std::string> unpack_transaction(std::string_view body);

}  // namespace snowshed::feeds::mysql
