#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace snowshed::resp {

/// Finds where one RESP2 or RESP3 reply ends. It keeps a count and no stack, so nesting costs nothing, and it
/// remembers how far it got, so a reply that arrives in pieces is scanned once.
class ReplyScanner {
public:
    enum class Status { complete, incomplete, malformed };

    /// `input` begins at a reply's first byte, and after `incomplete` at that same byte again.
    Status scan(std::string_view input);
    /// After `complete`: the reply's length.
    [[nodiscard]] std::size_t size() const { return at_; }

private:
    std::size_t at_ = 0;
    /// How far an unfinished line is known not to end. A script can return a status of many megabytes.
    std::size_t searched_ = 0;
    std::int64_t frames_left_ = 0;
};

/// A view of one whole reply that a scanner has passed. Asking for the wrong type gives an empty answer.
class Reply {
public:
    explicit Reply(std::string_view frame) : frame_(frame) {}

    [[nodiscard]] std::string_view frame() const { return frame_; }
    [[nodiscard]] bool is_error() const { return frame_.starts_with('-') || frame_.starts_with('!'); }
    /// Whether it is an error with this first word.
    [[nodiscard]] bool is_error(std::string_view code) const;
    [[nodiscard]] bool is_nil() const;
    [[nodiscard]] bool is_integer() const { return frame_.starts_with(':'); }
    [[nodiscard]] bool is_push() const { return frame_.starts_with('>'); }
    /// An array, set, map or push.
    [[nodiscard]] bool is_aggregate() const;

    /// The bytes of a string, status, error or number.
    [[nodiscard]] std::string_view text() const;
    /// An integer, or a string that spells one; otherwise 0.
    [[nodiscard]] std::int64_t integer() const;
    /// An aggregate's parts; for a map, keys and values in turn.
    [[nodiscard]] std::vector<Reply> elements() const;

private:
    std::string_view frame_;
};

}  // namespace snowshed::resp
