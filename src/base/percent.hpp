#pragma once

#include <string>
#include <string_view>

namespace snowshed {

/// Writes as %XX all but letters, digits, -._~ and the bytes in `also_plain`.
[[nodiscard]] std::string percent_encoded(std::string_view text, std::string_view also_plain = {});

/// Replaces `decoded` with the text, less its %XX. False if an escape is malformed.
[[nodiscard]] bool percent_decode(std::string_view text, std::string& decoded);

}  // namespace snowshed
