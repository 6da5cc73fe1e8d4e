// Decodes pgoutput, protocol version 1, into changes. It does no IO and is safe on any bytes.
#pragma once

#include <map>

#include "feeds/source/byte_reader.hpp"
#include "feeds/source/change.hpp"

namespace snowshed::feeds::postgres {

using Oid = std::uint32_t;

/// Whether a value of this type is spelled one way only, the way that a key spells it.
[[nodiscard]] bool makes_keys(Oid type);

class Pgoutput {
public:
    /// From each watched relation, partitions included, to its position among the tables.
    using Members = std::multimap<Oid, std::size_t>;

    /// The tables outlive it.
    explicit Pgoutput(const Tables& tables) : tables_(tables) {}

    void set_members(Members members) { members_ = std::move(members); }
    void decode(std::string_view message, Changes& changes);
    /// The server has sent all that commits before this LSN.
    void on_keepalive(std::uint64_t sent);
    /// Every transaction that commits before this LSN has been decoded.
    [[nodiscard]] std::uint64_t place() const { return place_; }

private:
    struct Column {
        std::string name;
        Oid type = 0;
        bool is_identity = false;
    };
    using Relation = std::vector<Column>;
    using Tuple = std::vector<Field>;

    void read_type(ByteReader& bytes);
    void read_relation(ByteReader& bytes);
    void read_row(char action, ByteReader& bytes, Changes& changes) const;
    void add_row(Oid id, const Relation& relation, const Tuple& tuple, Changes& changes) const;

    const Tables& tables_;
    Members members_;
    std::map<Oid, Relation> relations_;
    /// The built-in type under each, or 0 if that makes no keys.
    std::map<Oid, Oid> domains_;
    bool is_in_transaction_ = false;
    std::uint64_t place_ = 0;
};

}  // namespace snowshed::feeds::postgres
