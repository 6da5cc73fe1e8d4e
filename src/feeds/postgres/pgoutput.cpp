#include "feeds/postgres/pgoutput.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace snowshed::feeds::postgres {
namespace {

constexpr Oid padded_text = 1042;
constexpr Oid numeric = 1700;
constexpr Oid first_user_type = 16384;

struct KeyType {
    Oid id;
    std::string_view name;
};

constexpr auto key_types = std::to_array<KeyType>({
    {19, "name"},
    {20, "int8"},
    {21, "int2"},
    {23, "int4"},
    {25, "text"},
    {26, "oid"},
    {padded_text, "bpchar"},
    {1043, "varchar"},
    {1082, "date"},
    {numeric, "numeric"},
    {2950, "uuid"},
});

Field field_of(std::string_view text, Oid type) {
    if (!makes_keys(type) || (type == numeric && !parse_integer(text))) return {};
    if (type == padded_text) text = text.substr(0, text.find_last_not_of(' ') + 1);
    return Field::of(std::string(text));
}

}  // namespace

bool makes_keys(Oid type) {
    return type >= first_user_type || std::ranges::count(key_types, type, &KeyType::id) > 0;
}

void Pgoutput::decode(std::string_view message, Changes& changes) {
    ByteReader bytes(message);
    switch (const auto kind = static_cast<char>(bytes.byte())) {
        case 'B':
            is_in_transaction_ = true;
            break;
        case 'C':
            bytes.take(9);  // flags, and where the commit record begins
            place_ = std::max(place_, bytes.big_endian(8));
            is_in_transaction_ = false;
            break;
        case 'R':
            read_relation(bytes);
            break;
        case 'I':
        case 'U':
        case 'D':
            read_row(kind, bytes, changes);
            break;
        case 'T': {
            auto count = bytes.big_endian(4);
            for (bytes.take(1); count > 0 && bytes.ok(); --count) {
                const auto [first, last] = members_.equal_range(static_cast<Oid>(bytes.big_endian(4)));
                for (auto member = first; member != last; ++member) changes.push_back({member->second});
            }
            break;
        }
        case 'Y':
            read_type(bytes);
            break;
        case 'O':  // an origin
        case 'M':  // an application's message
            break;
        default:
            bytes.refuse();
    }
    if (!bytes.ok()) add_every_table(tables_.size(), changes);
}

void Pgoutput::on_keepalive(std::uint64_t sent) {
    if (!is_in_transaction_) place_ = std::max(place_, sent);
}

// It comes before the relation that uses it. A domain goes by its base type's name, and pg_catalog by none.
void Pgoutput::read_type(ByteReader& bytes) {
    const auto id = static_cast<Oid>(bytes.big_endian(4));
    if (!bytes.terminated().empty()) return;
    const auto* const base = std::ranges::find(key_types, bytes.terminated(), &KeyType::name);
    domains_[id] = base == key_types.end() ? 0 : base->id;
}

void Pgoutput::read_relation(ByteReader& bytes) {
    const auto id = static_cast<Oid>(bytes.big_endian(4));
    bytes.terminated();  // the schema
    bytes.terminated();  // the name
    bytes.take(1);       // the kind of replica identity
    Relation relation;
    for (auto count = bytes.big_endian(2); count > 0 && bytes.ok(); --count) {
        auto& column = relation.emplace_back();
        column.is_identity = (bytes.byte() & 1U) != 0;
        column.name = bytes.terminated();
        column.type = static_cast<Oid>(bytes.big_endian(4));
        if (const auto domain = domains_.find(column.type); domain != domains_.end()) column.type = domain->second;
        bytes.take(4);
    }
    relations_[id] = std::move(relation);
    if (!bytes.ok()) relations_.erase(id);
}

void Pgoutput::read_row(char action, ByteReader& bytes, Changes& changes) const {
    const auto id = static_cast<Oid>(bytes.big_endian(4));
    if (!members_.contains(id)) return;
    const auto found = relations_.find(id);
    if (found == relations_.end()) return bytes.refuse();
    const auto& relation = found->second;

    // A value that is stored out of line and has not changed is left out, and stays as it was in `tuple`.
    const auto read_tuple = [&](Tuple tuple) {
        if (bytes.big_endian(2) != relation.size()) bytes.refuse();
        for (std::size_t i = 0; i < relation.size() && bytes.ok(); ++i) {
            const auto form = bytes.byte();
            if (form == 'n') tuple[i] = Field::null();
            if (form == 't') tuple[i] = field_of(bytes.take(bytes.big_endian(4)), relation[i].type);
            if (form != 'n' && form != 't' && form != 'u') bytes.refuse();
        }
        return tuple;
    };
    const auto only_identity = [&](Tuple tuple) {
        for (std::size_t i = 0; i < tuple.size(); ++i) {
            if (!relation[i].is_identity) tuple[i] = {};
        }
        return tuple;
    };

    auto mark = bytes.byte();
    const bool has_old = mark == 'K' || mark == 'O';
    Tuple old(relation.size());
    if (has_old) {
        old = mark == 'K' ? only_identity(read_tuple(old)) : read_tuple(old);
        add_row(id, relation, old, changes);
        if (action == 'D') return;
        mark = bytes.byte();
    }
    if (mark != 'N') return bytes.refuse();
    const auto fresh = read_tuple(old);
    // With no old row, the identity is as it was, and nothing is known of what the rest was.
    add_row(id, relation, action == 'U' && !has_old ? only_identity(fresh) : fresh, changes);
}

void Pgoutput::add_row(Oid id, const Relation& relation, const Tuple& tuple, Changes& changes) const {
    const auto [first, last] = members_.equal_range(id);
    for (auto member = first; member != last; ++member) {
        auto& change = changes.emplace_back(Change{member->second});
        for (const auto& name : tables_.at(member->second).columns) {
            const auto column = std::ranges::find(relation, name, &Column::name);
            change.fields.push_back(column == relation.end() ? Field{} : tuple[column - relation.begin()]);
        }
    }
}

}  // namespace snowshed::feeds::postgres
