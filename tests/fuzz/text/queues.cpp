#include "feeds/queues/messages.hpp"
#include "fuzz/text/parsers.hpp"

namespace snowshed::fuzz {
namespace {

const std::vector<feeds::Table> queued_tables{{"", "products", {"id"}}, {"shop", "products", {"id", "name"}}};

void check_decoded(const Expected<feeds::Changes>& changes, std::size_t message_size) {
    if (!changes) return require_printable(changes.error().message);
    require(changes->size() <= 2 * message_size, "a message gives changes in proportion");
    for (const auto& [table, fields] : *changes) {
        require(table < queued_tables.size(), "a change is to a watched table");
        require(fields.empty() || fields.size() == queued_tables[table].columns.size(), "a row has each key column");
    }
}

}  // namespace

void check_canal(Input& input) {
    const auto value = input.rest();
    check_decoded(feeds::decode_canal({"", value}, queued_tables), value.size());
}

/// The value, then the key.
void check_debezium(Input& input) {
    const auto value = input.field();
    const auto key = input.rest();
    const auto changes = feeds::decode_debezium({key, value}, queued_tables);
    check_decoded(changes, value.size());
    const auto keyless = feeds::decode_debezium({"", value}, queued_tables);
    require(changes ? keyless && keyless->size() == changes->size() : !keyless, "no key hides a change");
}

}  // namespace snowshed::fuzz
