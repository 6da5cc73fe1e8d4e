#include "resp/commands.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "fuzz/text/parsers.hpp"
#include "proxy/commands/set_form.hpp"
#include "proxy/upstream/cluster_replies.hpp"
#include "redis/fields.hpp"

namespace snowshed::fuzz {
namespace {

void check_set_form(const resp::Command& command, resp::Args args) {
    const auto form = proxy::SetForm::parse(command, args);
    if (!form || !form->ttl) return;
    require(*form->ttl > 0ms && *form->ttl < to_millis(Duration::max()), "the clock can hold the time");
    const auto rewritten = form->with_ttl(command, args, 1234ms);
    resp::RequestParser parser;
    require(parser.parse(rewritten) == resp::RequestParser::Status::complete, "a rewritten command is whole");
    const auto again = proxy::SetForm::parse(resp::find_command(parser.args()[0]), parser.args());
    require(again && again->ttl == 1234ms, "a rewritten command has the new time");
    require(parser.args()[1] == args[1] && again->value == form->value && again->is_special == form->is_special &&
                again->only_if_absent == form->only_if_absent && again->ttl_is_absolute == form->ttl_is_absolute,
            "nothing but the time is rewritten");
}

bool is_one_reply(std::string_view bytes) {
    resp::ReplyScanner scanner;
    return scanner.scan(bytes) == resp::ReplyScanner::Status::complete && scanner.size() == bytes.size();
}

}  // namespace

/// A command's name and arguments.
void check_command(Input& input) {
    const auto args = input.fields();
    if (args.empty()) return;
    const auto& command = resp::find_command(args[0]);
    require(command.has(resp::Flag::unknown) || same_word(command.name, args[0]), "a name finds only its own command");
    std::vector<std::string_view> keys;
    resp::find_keys(command, args, keys);
    require(keys.size() < args.size(), "there are fewer keys than arguments");
    for (const auto key : keys) {
        const auto is_key = [&](std::string_view arg) { return arg.data() == key.data() && arg.size() == key.size(); };
        require(std::any_of(args.begin() + 1, args.end(), is_key), "each key is an argument");
    }

    Texts lowered(args.begin(), args.end());
    for (auto& word : lowered) std::ranges::transform(word, word.begin(), to_lower);
    const std::vector<std::string_view> lower_args(lowered.begin(), lowered.end());
    std::vector<std::string_view> lower_keys;
    resp::find_keys(resp::find_command(lower_args[0]), lower_args, lower_keys);
    require(std::ranges::equal(keys, lower_keys, same_word) && blocks(command, args) == blocks(command, lower_args),
            "letter case is no matter");
    check_set_form(command, args);
}

/// The replies of a Cluster's shards, one after another.
void check_shard_replies(Input& input) {
    std::vector<std::string_view> parts;
    resp::ReplyScanner scanner;
    for (auto rest = input.rest(); scanner.scan(rest) == resp::ReplyScanner::Status::complete;) {
        rest.remove_prefix(parts.emplace_back(rest.substr(0, scanner.size())).size());
    }
    if (parts.empty()) return;
    using proxy::Merge;
    for (const auto merge :
         {Merge::first, Merge::any_success, Merge::sum, Merge::concatenate, Merge::all_true, Merge::random}) {
        require(is_one_reply(merge_replies(merge, parts)), "the shards' replies become one");
    }
    const resp::Reply first(parts.front());
    require(is_one_reply(proxy::standalone_info(first)), "INFO stays one reply");
    require(lies_in(redis::info_field(first.text(), "redis_mode"), first.frame()) &&
                lies_in(redis::map_field(first, "k").frame(), first.frame()),
            "a field is part of its reply");

    const redis::Layout layout{.primaries = {{.endpoint = {"a", 1}}, {.endpoint = {"b", 1}}}};
    const auto cursor = proxy::ScanCursor::read(first.text(), layout).value_or(proxy::ScanCursor{});
    require(cursor.shard < layout.primaries.size(), "a cursor leads to a shard");
    require(is_one_reply(cursor.answer(first, layout)), "SCAN stays one reply");
}

}  // namespace snowshed::fuzz
