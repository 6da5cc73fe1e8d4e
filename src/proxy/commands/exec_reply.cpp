#include "proxy/commands/exec_reply.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace snowshed::proxy {

void ExecReply::expect(const Call& call, Footprint::Filter filter) {
    const auto name = call.command.name;
    const bool subscribes = name.ends_with("subscribe");
    if (name == "select" || name == "auth" || name == "hello" || name == "client") {
        noted_.push_back({.position = results_, .words = {call.args.begin(), call.args.end()}});
        changes_connection_ = true;
    } else if (filter != Footprint::Filter::none) {
        noted_.push_back({results_, filter});
    }
    changes_connection_ = changes_connection_ || subscribes;
    subscribes_ = subscribes_ || subscribes;
    results_ += subscribes ? std::max<std::size_t>(1, call.args.size() - 1) : 1;
}

std::string ExecReply::digest(const resp::Reply& reply) {
    auto results = reply.elements();
    for (auto rule = scripts_.rbegin(); rule != scripts_.rend() && !results.empty(); ++rule, results.pop_back()) {
        Footprint::count_drop(**rule, results.back());
    }
    std::string text;
    if (has_scripts()) {
        resp::write_array(text, results.size());
    } else {
        text = reply.frame().substr(0, reply.frame().find('\n') + 1);
    }
    auto noted = noted_.begin();
    for (std::size_t position = 0; position < results.size(); ++position) {
        if (noted != noted_.end() && noted->position == position) {
            text += digest(*noted++, results[position]);
        } else {
            text += results[position].frame();
        }
    }
    return text;
}

std::string ExecReply::digest(const Noted& noted, const resp::Reply& result) {
    if (noted.words.empty() || result.is_error()) return filtered(result, noted.filter);
    const std::vector<std::string_view> args(noted.words.begin(), noted.words.end());
    if (!same_word(args[0], "client")) {
        greeter_.note_accepted(args);
    } else if (same_word(args[1], "getname")) {
        // The connection may have been anybody's before, and so does not bear the name.
        return conversation_.name_reply();
    } else if (same_word(args[1], "setname")) {
        conversation_.name = args[2];
    } else {
        pin_.note_client_command(args);
    }
    return std::string(result.frame());
}

}  // namespace snowshed::proxy
