#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace snowshed::http {

/// NAME=VALUE&NAME=VALUE, percent-encoded, so that a value may be any bytes. A `+` stands for itself.
class Form {
public:
    /// Nothing if an escape is malformed.
    [[nodiscard]] static std::optional<Form> parse(std::string_view text);

    Form& add(std::string_view name, std::string_view value);
    Form& add(std::string_view name, std::uint64_t value) { return add(name, std::to_string(value)); }

    [[nodiscard]] bool has(std::string_view name) const;
    [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
    /// Empty if there is none.
    [[nodiscard]] std::string text(std::string_view name) const;
    /// Nothing if there is none, or it is no whole number from 0 up.
    [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name) const;
    [[nodiscard]] const std::string& encoded() const { return encoded_; }

private:
    std::vector<std::pair<std::string, std::string>> fields_;
    std::string encoded_;
};

}  // namespace snowshed::http
