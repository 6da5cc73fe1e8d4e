#pragma once

#include <string_view>

namespace snowshed::feeds::mysql {

/// As much as can be told of a logged statement without parsing it. The binlog holds such statements, and so do the
/// messages of Canal and Debezium.
class Statement {
public:
    enum class Effect {
        none,
        /// It defines or empties the tables that it names.
        named_tables,
        /// It changes rows, and through triggers, views and functions those may be any table's.
        any_table,
    };

    explicit Statement(std::string_view text) : text_(text) {}

    [[nodiscard]] Effect effect() const;
    /// Whether it is MariaDB's SET STATEMENT ... FOR, which may hold a definition.
    [[nodiscard]] bool is_wrapped() const;
    /// Errs on the side of yes. `database` is the one that was in use.
    [[nodiscard]] bool names(std::string_view schema, std::string_view table, std::string_view database) const;

private:
    std::string_view text_;
};

}  // namespace snowshed::feeds::mysql
