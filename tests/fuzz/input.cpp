#include "fuzz/input.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace snowshed::fuzz {

Input::Input(std::string_view bytes) : rest_(bytes) {}

Input::~Input() = default;

std::uint64_t Input::number(std::size_t bytes) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes && !rest_.empty(); ++i) {
        value |= std::uint64_t{static_cast<unsigned char>(rest_.front())} << (8 * i);
        rest_.remove_prefix(1);
    }
    return value;
}

std::string_view Input::take(std::size_t size) {
    const auto taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    if (taken.empty()) return "";
    return {copies_.emplace_back(taken.begin(), taken.end()).data(), taken.size()};
}

std::string_view Input::field() {
    const auto taken = take(rest_.find(mark));
    rest_.remove_prefix(std::min(mark.size(), rest_.size()));
    return taken;
}

std::vector<std::string_view> Input::fields() {
    std::vector<std::string_view> all;
    while (!empty()) all.push_back(field());
    return all;
}

std::string joined(std::initializer_list<std::string_view> fields) {
    std::string bytes;
    for (const auto& field : fields) bytes.append(&field == fields.begin() ? "" : Input::mark).append(field);
    return bytes;
}

std::string little_endian(std::uint64_t number, std::size_t size) {
    std::string bytes;
    for (; bytes.size() < size; number >>= 8U) bytes += static_cast<char>(number);
    return bytes;
}

std::string big_endian(std::uint64_t number, std::size_t size) {
    const auto bytes = little_endian(number, size);
    return {bytes.rbegin(), bytes.rend()};
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

bool lies_in(std::string_view view, std::string_view text) {
    const auto offset = reinterpret_cast<std::uintptr_t>(view.data()) - reinterpret_cast<std::uintptr_t>(text.data());
    return view.empty() || (offset <= text.size() && view.size() <= text.size() - offset);
}

bool Arrivals::receive() {
    if (coming_.empty()) return false;
    const auto piece =
        longest_ >= coming_.size() ? coming_ : coming_.substr(0, 1 + Random(coming_.size())() % longest_);
    coming_.remove_prefix(piece.size());
    std::vector<char> moved;
    moved.reserve(unread().size() + piece.size());
    for (const auto part : {unread(), piece}) moved.insert(moved.end(), part.begin(), part.end());
    std::fill(buffer_.begin(), buffer_.end(), '?');
    buffer_ = std::move(moved);
    used_ = 0;
    return true;
}

}  // namespace snowshed::fuzz
