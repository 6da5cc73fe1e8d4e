#include "http/form.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "http/request.hpp"

namespace snowshed::http {

std::optional<Form> Form::parse(std::string_view text) {
    Form form;
    for (std::string value; !text.empty();) {
        const auto field = text.substr(0, text.find('&'));
        text.remove_prefix(std::min(field.size() + 1, text.size()));
        const auto name = field.substr(0, field.find('='));
        if (!percent_decode(field.substr(std::min(name.size() + 1, field.size())), value)) return std::nullopt;
        form.add(name, value);
    }
    return form;
}

Form& Form::add(std::string_view name, std::string_view value) {
    fields_.emplace_back(name, value);
    encoded_.append(encoded_.empty() ? "" : "&").append(name).append("=");
    for (const char letter : value) {
        const auto byte = static_cast<unsigned char>(letter);
        encoded_ += std::isalnum(byte) != 0 || letter == ':' ? std::string(1, letter) : fmt::format("%{:02X}", byte);
    }
    return *this;
}

bool Form::has(std::string_view name) const {
    return std::ranges::any_of(fields_, [&](const auto& field) { return field.first == name; });
}

std::vector<std::string> Form::all(std::string_view name) const {
    std::vector<std::string> values;
    for (const auto& [each, value] : fields_) {
        if (each == name) values.push_back(value);
    }
    return values;
}

std::string Form::text(std::string_view name) const {
    const auto values = all(name);
    return values.empty() ? "" : values.back();
}

std::optional<std::uint64_t> Form::number(std::string_view name) const {
    const auto number = parse_integer(text(name));
    if (!number || *number < 0) return std::nullopt;
    return static_cast<std::uint64_t>(*number);
}

}  // namespace snowshed::http
