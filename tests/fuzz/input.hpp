// Makes a target's arguments from its bytes, and bytes from arguments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace snowshed::fuzz {

using namespace std::string_literals;
using namespace std::string_view_literals;

/// Past the end it gives zeros and empty text.
class Input {
public:
    /// Ends a field. Unlike a length, it stays right when a mutation inserts or removes bytes.
    static constexpr std::string_view mark = "|~";

    explicit Input(std::string_view bytes);
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input();

    [[nodiscard]] bool empty() const { return rest_.empty(); }
    std::uint8_t byte() { return static_cast<std::uint8_t>(number(1)); }
    std::uint64_t number(std::size_t bytes);
    template <class Choices>
    const auto& one_of(const Choices& choices) {
        return choices[byte() % choices.size()];
    }

    // Text is a copy in a block of its exact size, where ASan sees a read past either end. It lives as long as this.
    std::string_view take(std::size_t size);
    std::string_view rest() { return take(rest_.size()); }
    std::string_view field();
    std::vector<std::string_view> fields();

private:
    std::string_view rest_;
    std::vector<std::vector<char>> copies_;
};

/// What `Input::fields` takes apart.
[[nodiscard]] std::string joined(std::initializer_list<std::string_view> fields);

[[nodiscard]] std::string little_endian(std::uint64_t number, std::size_t size);
[[nodiscard]] std::string big_endian(std::uint64_t number, std::size_t size);

[[nodiscard]] bool contains(std::string_view text, std::string_view part);
/// Whether the view points into the text, or is empty.
[[nodiscard]] bool lies_in(std::string_view view, std::string_view text);

/// A connection's unread bytes, which arrive in pieces and move whenever they grow.
class Arrivals {
public:
    /// A piece has from one byte to `longest`.
    Arrivals(std::string_view bytes, std::size_t longest) : coming_(bytes), longest_(longest) {}

    /// False when nothing more is to come.
    bool receive();
    [[nodiscard]] std::string_view unread() const {
        return std::string_view(buffer_.data(), buffer_.size()).substr(used_);
    }
    void consume(std::size_t size) { used_ += size; }

private:
    std::string_view coming_;
    std::size_t longest_;
    std::vector<char> buffer_;
    std::size_t used_ = 0;
};

}  // namespace snowshed::fuzz
