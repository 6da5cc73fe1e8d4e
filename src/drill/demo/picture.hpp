// What the demo prints: lines of at most 80 columns. No IO.
#pragma once

#include "drill/demo/act.hpp"

namespace snowshed::drill {

class Picture {
public:
    explicit Picture(bool coloured) : coloured_(coloured) {}

    [[nodiscard]] std::string opening() const;
    [[nodiscard]] std::string heading(const Act& act, std::size_t number, std::size_t count) const;
    /// Both charts, on one scale, and their figures. Always as many lines, so that it can be drawn over.
    [[nodiscard]] std::string frame(const Act& act, const Sides& sides) const;
    [[nodiscard]] std::string closing() const;

private:
    [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;
    [[nodiscard]] std::string charts(const Act& act, const Sides& sides) const;

    bool coloured_;
};

}  // namespace snowshed::drill
