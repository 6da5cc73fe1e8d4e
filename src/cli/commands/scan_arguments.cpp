#include "cli/commands/scan_arguments.hpp"

#include "base/text.hpp"
#include "cli/settings/environment.hpp"
#include "wording/figures.hpp"

namespace snowshed::cli {
namespace {

Expected<std::uint64_t> read_count(const Arguments& arguments, const std::string& name) {
    const auto count = parse_integer(arguments.text(name)).value_or(0);
    if (count < 1) return fail(Fault::input, "--{}: \"{}\" is not a whole number above 0", name, arguments.text(name));
    return static_cast<std::uint64_t>(count);
}

}  // namespace

std::vector<Option> with_scan_options(std::vector<Option> own) {
    own.insert(own.begin(), {.names = "--redis",
                             .help = "As in the settings file, ${VARIABLES} included",
                             .value_name = "URL",
                             .required = true});
    own.push_back({.names = "--rate", .help = "The most keys a second on each server", .value_name = "KEYS"});
    own.push_back({.names = "--threshold",
                   .help = "The fewest keys that make a mass expiry",
                   .value_name = "KEYS",
                   .default_value = std::to_string(audit::default_threshold)});
    return own;
}

Expected<ScanArguments> read_scan_arguments(const Arguments& arguments) {
    auto url = Environment::of_this_process().expand_url(arguments.text("redis")).and_then(redis::Url::parse);
    if (!url) return fail(Fault::input, "--redis: {}", url.error().message);
    if (arguments.text("match").empty()) return fail(Fault::input, "--match: is empty; '*' matches every key");
    const auto threshold = read_count(arguments, "threshold");
    if (!threshold) return fail(threshold.error());
    ScanArguments read{{.url = std::move(*url), .match = arguments.text("match")}, *threshold};
    if (arguments.has("rate")) {
        const auto rate = read_count(arguments, "rate");
        if (!rate) return fail(rate.error());
        read.scan.rate = *rate;
    }
    return read;
}

audit::ScanOptions shown_on(ProgressLine& line, audit::ScanOptions options) {
    options.on_progress = [&line](std::uint64_t keys, std::optional<double> done) {
        line.show(fmt::format("Scanning: {} keys{}", count_text(keys),
                              done ? fmt::format(", about {:.0f}% done", *done * 100) : ""));
    };
    return options;
}

}  // namespace snowshed::cli
