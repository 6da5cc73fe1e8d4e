#include "http/form.hpp"

#include <algorithm>

#include "base/percent.hpp"
#include "base/split.hpp"
#include "base/text.hpp"

namespace snowshed::http {

std::optional<Form> Form::parse(std::string_view text) {
    Form form;
    for (std::string value; !text.empty();) {
        auto field = take_until(text, '&');
        const auto name = take_until(field, '=');
        if (!percent_decode(field, value)) return std::nullopt;
        form.add(name, value);
    }
    return form;
}

Form& Form::add(std::string_view name, std::string_view value) {
    fields_.emplace_back(name, value);
    encoded_.append(encoded_.empty() ? "" : "&").append(name).append("=").append(percent_encoded(value, ":"));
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
