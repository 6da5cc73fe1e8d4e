#include "origins/id_file.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <numeric>

#include "base/text.hpp"

namespace snowshed::origins {
namespace {

constexpr std::string_view separators = "\t;,";
constexpr std::size_t longest_line = std::size_t{1} << 20U;
constexpr std::size_t longest_preamble = 30;

std::string_view trimmed(std::string_view text) {
    for (auto before = text.size() + 1; text.size() < before;) {
        before = text.size();
        for (const std::string_view blank : {" ", "\t", "\xc2\xa0"}) {
            if (text.starts_with(blank)) text.remove_prefix(blank.size());
            if (text.ends_with(blank)) text.remove_suffix(blank.size());
        }
    }
    return text;
}

/// Reads a record, which may span lines inside quotes. False at the end.
bool read_record(std::streambuf& in, std::string& record, std::size_t& lines) {
    record.clear();
    ++lines;
    bool in_quotes = false;
    for (int next = in.sbumpc(); next != EOF && record.size() <= longest_line; next = in.sbumpc()) {
        if (next == '\r' && in.sgetc() == '\n') continue;
        if (next == '\n' || next == '\r') {
            if (!in_quotes) return true;
            ++lines;
        }
        const bool may_open =
            record.empty() || std::string_view("\t;, \"").find(record.back()) != std::string_view::npos;
        if (next == '"' && (in_quotes || may_open)) in_quotes = !in_quotes;
        record += static_cast<char>(next);
    }
    return !record.empty();
}

/// With no separator, the record is one field. Nothing if a quote is left open.
std::optional<std::vector<std::string>> fields_of(std::string_view record, char separator) {
    std::vector<std::string> fields;
    for (bool has_more = true; has_more;) {
        auto& field = fields.emplace_back();
        while (record.starts_with(' ')) record.remove_prefix(1);
        const bool is_quoted = record.starts_with('"');
        while (record.starts_with('"')) {
            const auto end = record.find('"', 1);
            if (end == std::string_view::npos) return std::nullopt;
            field.append(record.substr(1, end - 1));
            record.remove_prefix(end + 1);
            if (record.starts_with('"')) field += '"';
        }
        const auto end = separator == 0 ? std::string_view::npos : record.find(separator);
        field += trimmed(record.substr(0, end));
        if (!is_quoted && field.size() >= 2 && field.front() == '\'' && field.back() == '\'')
            field = field.substr(1, field.size() - 2);
        has_more = end != std::string_view::npos;
        if (has_more) record.remove_prefix(end + 1);
    }
    return fields;
}

/// Which columns hold the ids, as the first record shows.
struct Layout {
    char separator = 0;
    std::vector<std::size_t> columns;
    std::size_t width = 0;
    bool has_header = false;
    bool is_named = false;
};

Layout layout_of(std::string_view record, const KeyPattern& pattern) {
    const auto& placeholders = pattern.placeholders();
    std::vector<std::size_t> in_order(placeholders.size());
    std::iota(in_order.begin(), in_order.end(), 0);
    Layout plain{.columns = in_order, .width = placeholders.size()};
    for (const char separator : std::string(separators) + '\0') {
        const auto fields = fields_of(record, separator).value_or(std::vector<std::string>());
        if (separator != 0 && fields.size() < 2) continue;
        Layout named{.separator = separator, .width = fields.size(), .has_header = true, .is_named = true};
        for (const auto& placeholder : placeholders) {
            const auto column =
                std::ranges::find_if(fields, [&](const auto& field) { return same_word(field, placeholder.name); });
            if (column != fields.end()) named.columns.push_back(static_cast<std::size_t>(column - fields.begin()));
        }
        if (named.columns.size() == placeholders.size()) return named;
        // A lone text id may hold any of the separators.
        if (plain.separator == 0 && (placeholders.size() > 1 || placeholders.front().is_integer))
            plain.separator = separator;
    }
    const auto fields = fields_of(record, plain.separator).value_or(std::vector<std::string>());
    for (std::size_t i = 0; i < std::min(fields.size(), placeholders.size()); ++i) {
        const bool is_word =
            !fields[i].empty() && std::string_view("+-0123456789").find(fields[i].front()) == std::string_view::npos;
        plain.has_header = plain.has_header || (placeholders[i].is_integer && is_word);
    }
    return plain;
}

/// "7.0", as pandas writes 7 in a column with gaps. A longer number may have been rounded, and is left to be refused.
std::string_view without_zero_fraction(std::string_view number) {
    constexpr std::size_t exact_digits = 15;
    const auto point = number.find('.');
    const bool is_whole = point <= exact_digits && number.substr(point) == ".0";
    return is_whole ? number.substr(0, point) : number;
}

Expected<std::string> key_of(std::vector<std::string> fields, const Layout& layout, const KeyPattern& pattern) {
    while (fields.size() > layout.width && fields.back().empty()) fields.pop_back();
    // Without names there is no telling "1,234" from two columns.
    if (fields.size() > layout.width || fields.size() <= std::ranges::max(layout.columns)) {
        return fail(Fault::input,
                    "it has {} columns, not {}; a header that names the key's placeholders says which to use",
                    fields.size(), layout.width);
    }
    std::vector<std::string_view> parts;
    parts.reserve(layout.columns.size());
    for (const auto column : layout.columns) {
        const bool is_integer = pattern.placeholders()[parts.size()].is_integer;
        parts.emplace_back(is_integer ? without_zero_fraction(fields[column]) : std::string_view(fields[column]));
    }
    return pattern.spell(parts);
}

}  // namespace

Expected<void> read_ids(std::streambuf& in, std::string_view name, const KeyPattern& pattern, const TakeKey& take) {
    if (pattern.placeholders().empty()) return fail(Fault::input, "the key {} has no place for an id", pattern.text());
    std::size_t lines = 0;
    const auto at_line = [&](std::string_view message) {
        return fail(Fault::input, "{}:{}: {}", printable(name), lines, message);
    };
    std::optional<Layout> layout;
    // Lines that hold no id are a title if a header with the placeholders' names follows, and otherwise a fault.
    bool is_preamble = true;
    Expected<void> first_fault;
    for (std::string record; read_record(in, record, lines);) {
        if (constexpr std::string_view mark = "\xef\xbb\xbf"; record.starts_with(mark)) record.erase(0, mark.size());
        if (record.find('\0') != std::string::npos) return at_line("this is not UTF-8 text: save it as UTF-8");
        if (record.size() > longest_line) return at_line("the line is longer than 1 MiB, or a quote is left open");
        if (trimmed(record).find_first_not_of("\t;, \"") == std::string_view::npos) continue;
        if (lines == 1 && record.size() == 5 && record.starts_with("sep=")) continue;  // a hint for Excel
        if (is_preamble) {
            auto guess = layout_of(record, pattern);
            if (!layout || guess.is_named) {
                layout = std::move(guess);
                first_fault = {};
                is_preamble = !layout->is_named;
                if (layout->has_header) continue;
            }
        }
        const auto fields = fields_of(record, layout->separator);
        if (!fields) return at_line("a quote is left open");
        const auto key = key_of(*fields, *layout, pattern);
        if (!key && first_fault) first_fault = at_line(key.error().message);
        if (!key && is_preamble && lines < longest_preamble) continue;
        is_preamble = false;
        if (!first_fault || !take(*key)) break;
    }
    return first_fault;
}

KeyList id_file(std::filesystem::path file, KeyPattern pattern) {
    return [file = std::move(file), pattern = std::move(pattern)](const std::stop_token&,
                                                                  const TakeKey& take) -> Expected<void> {
        std::ifstream in(file, std::ios::binary);
        in.peek();
        if (!in) return fail(Fault::input, "cannot read {}: {}", printable(file.string()), system_message(errno));
        return read_ids(*in.rdbuf(), file.string(), pattern, take);
    };
}

}  // namespace snowshed::origins
