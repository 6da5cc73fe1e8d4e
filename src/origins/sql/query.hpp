// A rule's query, made ready for its database.
//
// A database may find the row `abc` for the key `ABC`, and a value stored under `ABC` would outlive `DEL abc`. A batch
// returns its key columns, which show the spelling. Any other query need not, so each `column = :text` gains a
// condition that is always true but tells the driver when the row that it matched is spelled otherwise. That works
// wherever the comparison stands: under an aggregate, in a subquery or in a union.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "core/rules/key_pattern.hpp"
#include "origins/sql/dialect.hpp"

namespace snowshed::origins::sql {

/// SQL for a fixed number of keys. No part of a key is ever in its text.
struct Statement {
    struct Slot {
        std::size_t key;
        std::size_t placeholder;
    };

    std::string text;
    /// What to bind, in order.
    std::vector<Slot> slots;
    std::size_t keys = 1;
};

class Query {
public:
    [[nodiscard]] static Expected<Query> parse(std::string_view text, const KeyPattern& pattern, bool all_rows,
                                               const Dialect& dialect);

    [[nodiscard]] std::size_t batch_limit() const { return statements_.back().keys; }
    [[nodiscard]] bool is_batched() const { return batch_limit() > 1; }
    /// Statements come in a few sizes, so that each is prepared once. A shorter batch repeats its last key.
    [[nodiscard]] const Statement& statement_for(std::size_t keys) const;

private:
    std::vector<Statement> statements_;
};

}  // namespace snowshed::origins::sql
