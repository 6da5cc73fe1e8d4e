#include "cli/settings/warm_values.hpp"

#include "cli/settings/value_types.hpp"

namespace snowshed::cli::types {

Expected<WarmConfig> WarmFrom::read(const Value& value) {
    static constexpr auto names = std::to_array<std::string_view>({"query", "file", "limit"});
    WarmConfig warm{.query = value.quoted ? value.text : ""};
    for (const auto& child : value.kind == Entry::Kind::table ? value.children : std::vector<Value>{}) {
        Expected<void> read = fail(Fault::input, "is unknown{}", suggestion(child.name, names));
        if (child.name == "query") read = Text::read(child).map([&](const auto& query) { warm.query = query; });
        if (child.name == "file") read = Path::read(child).map([&](const auto& file) { warm.file = file; });
        if (child.name == "limit") read = Count<1>::read(child).map([&](unsigned limit) { warm.limit = limit; });
        if (!read) return fail(Fault::input, "{} {}", child.name, read.error().message);
    }
    if (warm.query.empty() == warm.file.empty()) {
        return fail(Fault::input,
                    R"(needs a query or a file, such as {{ query = "SELECT id FROM products", limit = 5000 }})");
    }
    return warm;
}

std::string WarmFrom::show(const WarmConfig& warm) {
    // The query is left out, since a variable in it could hold a secret.
    const auto from = warm.query.empty() ? warm.file : "a query";
    if (from.empty()) return "";
    return warm.limit ? fmt::format("the first {} of {}", *warm.limit, from) : from;
}

}  // namespace snowshed::cli::types
