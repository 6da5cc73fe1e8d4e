// What is read from a file or from Redis.
#include <array>
#include <sstream>

#include "core/interface/signal.hpp"
#include "feeds/bookmark.hpp"
#include "fuzz/text/parsers.hpp"
#include "origins/id_file.hpp"
#include "shield/hot_list.hpp"

namespace snowshed::fuzz {
namespace {

Expected<Texts> keys_in(std::string_view contents, const KeyPattern& pattern) {
    std::stringbuf file{std::string(contents)};
    Texts keys;
    const auto read = origins::read_ids(file, "ids.csv", pattern, [&](std::string_view key) {
        require(pattern.matches(key), "each key is its rule's");
        keys.emplace_back(key);
        return true;
    });
    return read.map([&] { return keys; });
}

/// Writes the names as a spreadsheet does, with a number beside each.
void check_written_ids(const std::vector<std::string_view>& names, const KeyPattern& pattern) {
    std::string contents = "id,name\r\n";
    Texts expected;
    for (const auto name : names) {
        if (name.empty() || contains(name, "\0"sv) || contains(name, "\r\n")) continue;
        const auto id = std::to_string(expected.size());
        contents += id + ",\"";
        for (const char letter : name) contents.append(letter == '"' ? 2 : 1, letter);
        contents += "\"\r\n";
        expected.push_back((id + ":").append(name));
    }
    require(keys_in(contents, pattern) == expected, "quoted ids read back");
}

}  // namespace

/// The key's pattern, then the file or the ids to write into one.
void check_id_file(Input& input) {
    static const std::array patterns{
        KeyPattern::parse("{id:int}:{name}").value(), KeyPattern::parse("{id:int}").value(),
        KeyPattern::parse("{id:int}:{name}").value(), KeyPattern::parse("k:{name}").value()};
    const auto& pattern = input.one_of(patterns);
    if (&pattern == &patterns[2]) return check_written_ids(input.fields(), pattern);
    if (const auto keys = keys_in(input.rest(), pattern); !keys) {
        require(keys.error().message.starts_with("ids.csv:"), "a fault names its line");
        require_printable(keys.error().message);
    }
}

void check_bookmark(Input& input) {
    const auto bytes = input.rest();
    const auto bookmark = feeds::Bookmark::parse(bytes);
    require(!bookmark || (bookmark->serial > 0 && bookmark->to_string() == bytes), "a bookmark has one spelling");
}

void check_hot_list(Input& input) {
    const auto bytes = input.rest();
    const auto keys = decode_hot_list(bytes);
    require(!keys || encode_hot_list(*keys) == bytes, "a damaged list is not believed");
    const std::vector<Key> written{{UINT32_MAX, std::string(bytes)}, {0, ""}};
    require(decode_hot_list(encode_hot_list(written)) == written, "any key reads back");
}

void check_signal(Input& input) {
    const auto bytes = input.rest();
    const auto signal = Signal::parse(bytes);
    require(!signal || signal->name() == bytes, "a signal has one spelling");
    const auto read = Signal::parse(Signal{.subject = {3, std::string(bytes)}}.name());
    require(read && read->subject.name == bytes, "any subject reads back");
}

}  // namespace snowshed::fuzz
