#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <string>
#include <string_view>

#include "http/status.hpp"
#include "net/stream.hpp"

namespace snowshed::http {

/// Writes one response into a connection's output: the status, any headers, then one of the endings.
/// Headers are Snowshed's own words and numbers, never a client's or an origin's text.
class Response {
public:
    enum class Afterwards { stay_open, say_keep_alive, close };

    Response(std::string& output, bool head_only, Afterwards afterwards)
        : output_(output), head_only_(head_only), afterwards_(afterwards) {}
    /// A large body goes to the socket from where it lies.
    Response(net::Stream& stream, bool head_only, Afterwards afterwards)
        : Response(stream.output(), head_only, afterwards) {
        stream_ = &stream;
    }

    Response& status(Status status);
    /// 503, and when to try again.
    Response& unavailable() { return status(Status::unavailable).header("Retry-After", 1); }
    /// A whole response.
    void refuse_method(std::string_view allowed);

    /// The value is the parts, text or integers, one after another.
    [[gnu::always_inline]] Response& header(std::string_view name, const auto&... parts) {
        put(name);
        put(": ");
        (put(parts), ...);
        put("\r\n");
        return *this;
    }

    /// Ends a 204 or a 304.
    void end();
    void body(std::string_view type, std::string_view bytes);
    /// Ends with a line for people, which nobody may cache.
    void explain(std::string_view words);

private:
    // The head is gathered here first: a string's `append` is a call, and a head has some forty pieces.
    [[gnu::always_inline]] void put(std::string_view text) {
        if (text.size() > gathered_.size() - gathered_size_) [[unlikely]] {
            return pass_on(text);
        }
        std::char_traits<char>::copy(gathered_.data() + gathered_size_, text.data(), text.size());
        gathered_size_ += text.size();
    }
    void put(std::integral auto number) {
        constexpr std::size_t most_digits = 20;
        if (gathered_.size() - gathered_size_ < most_digits) pass_on("");
        gathered_size_ = static_cast<std::size_t>(
            std::to_chars(gathered_.data() + gathered_size_, gathered_.data() + gathered_.size(), number).ptr -
            gathered_.data());
    }
    void pass_on(std::string_view then);

    std::array<char, 384> gathered_;
    std::size_t gathered_size_ = 0;
    std::string& output_;
    net::Stream* stream_ = nullptr;
    bool head_only_;
    Afterwards afterwards_;
};

}  // namespace snowshed::http
