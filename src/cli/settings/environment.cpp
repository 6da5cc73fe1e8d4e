#include "cli/settings/environment.hpp"

#include <unistd.h>
#include <uv.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/percent.hpp"

namespace snowshed::cli {
namespace {

struct Piece {
    std::string text;
    bool from_variable = false;
};

bool is_variable_name(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

Expected<std::vector<Piece>> split(std::string_view text, const Environment& environment) {
    std::vector<Piece> pieces;
    for (auto start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
        const auto before = text.substr(0, start);
        text.remove_prefix(start + 2);
        pieces.push_back({.text = std::string(before)});
        if (before.ends_with('$')) {
            pieces.back().text += '{';
            continue;
        }
        const auto inside = text.substr(0, text.find('}'));
        const auto name = inside.substr(0, inside.find(":-"));
        if (inside.size() == text.size() || !is_variable_name(name)) {
            return fail(Fault::input,
                        "a variable is written ${{NAME}} or ${{NAME:-default}}; write $${{ for a plain ${{");
        }
        const bool has_default = name.size() < inside.size();
        const auto found = environment.variables.find(name);
        if (found != environment.variables.end() && !(has_default && found->second.empty())) {
            pieces.push_back({.text = found->second, .from_variable = true});
        } else if (has_default) {
            pieces.push_back({.text = std::string(inside.substr(name.size() + 2)), .from_variable = true});
        } else {
            return fail(Fault::input, "the environment variable {} is not set", name);
        }
        text.remove_prefix(inside.size() + 1);
    }
    pieces.push_back({.text = std::string(text)});
    return pieces;
}

std::string join(const std::vector<Piece>& pieces) {
    std::string text;
    for (const auto& piece : pieces) text += piece.text;
    return text;
}

}  // namespace

Environment Environment::of_this_process() {
    Environment environment{.is_root = geteuid() == 0, .cores = uv_available_parallelism()};
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const auto equals = text.find('=');
        if (equals != std::string_view::npos)
            environment.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return environment;
}

Expected<std::string> Environment::expand(std::string_view text) const {
    return split(text, *this).map(join);
}

Expected<std::string> Environment::expand_url(std::string_view text) const {
    auto pieces = split(text, *this);
    if (!pieces) return fail(pieces.error());
    std::string url;
    for (auto piece = pieces->begin(); piece != pieces->end(); ++piece) {
        const bool before_host = std::any_of(piece, pieces->end(), [](const Piece& later) {
            return !later.from_variable && later.text.find('@') != std::string::npos;
        });
        const bool in_credentials = before_host && url.find("://") != std::string::npos;
        const bool in_parameter = url.find('?') != std::string::npos && url[url.find_last_of("?&=")] == '=';
        // A colon stays, so that one variable can hold USER:PASSWORD.
        url +=
            piece->from_variable && (in_credentials || in_parameter) ? percent_encoded(piece->text, ":") : piece->text;
    }
    return url;
}

std::filesystem::path Environment::state_folder() const {
    const auto folder_in = [&](std::string_view name) -> std::filesystem::path {
        const auto found = variables.find(name);
        if (found == variables.end() || !found->second.starts_with('/')) return {};
        return found->second.substr(0, found->second.find(':'));  // systemd joins several with colons
    };
    if (auto folder = folder_in("STATE_DIRECTORY"); !folder.empty()) return folder;
    if (is_root) return "/var/lib/snowshed";
    if (const auto folder = folder_in("XDG_STATE_HOME"); !folder.empty()) return folder / "snowshed";
    if (const auto folder = folder_in("HOME"); !folder.empty()) return folder / ".local/state/snowshed";
    return {};
}

}  // namespace snowshed::cli
