#include "origins/drivers/mysql_rows.hpp"

#include <cstring>

namespace snowshed::origins {
namespace {

using namespace sql;

constexpr unsigned binary_charset = 63;
/// Every number and time fits; only strings and blobs are fetched a second time.
constexpr std::size_t first_buffer = 256;

template <class Number>
Cell native_float(std::string_view bytes) {
    Number number{};
    std::memcpy(&number, bytes.data(), sizeof number);
    return float_cell(number);
}

Cell bits_cell(std::string_view bytes) {
    std::uint64_t number = 0;
    for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
    return integer_cell(std::to_string(number));
}

/// MariaDB's JSON is text with a remark.
bool holds_documents(const MYSQL_FIELD& field) {
    MARIADB_CONST_STRING format{};
    mariadb_field_attr(&format, &field, MARIADB_FIELD_ATTR_FORMAT_NAME);
    return field.type == MYSQL_TYPE_JSON || std::string_view(format.str, format.length) == "json";
}

}  // namespace

MysqlRows::MysqlRows(MYSQL_STMT* statement, std::span<MYSQL_FIELD> fields)
    : statement_(statement), binds_(fields.size()) {
    columns_.reserve(fields.size());
    for (auto& field : fields) {
        // The library cannot read a type that it does not know, such as MySQL 9's VECTOR.
        if (field.type > MYSQL_TYPE_BIT && field.type < MYSQL_TYPE_JSON) field.type = MYSQL_TYPE_BLOB;
        auto& bind = binds_[columns_.size()];
        auto& column = columns_.emplace_back(Column{field, holds_documents(field), std::string(first_buffer, '\0')});
        // As text, a float would be rounded to the column's display width.
        const bool native = field.type == MYSQL_TYPE_FLOAT || field.type == MYSQL_TYPE_DOUBLE;
        bind.buffer_type = native ? field.type : MYSQL_TYPE_STRING;
        bind.buffer = column.buffer.data();
        bind.buffer_length = column.buffer.size();
        bind.length = &column.length;
        bind.is_null = &column.is_null;
    }
    mysql_stmt_bind_result(statement_, binds_.data());
}

bool MysqlRows::next(Row& row) {
    fetched_ = mysql_stmt_fetch(statement_);
    if (fetched_ != 0 && fetched_ != MYSQL_DATA_TRUNCATED) return false;
    row.clear();
    bool grown = false;
    for (unsigned i = 0; i < columns_.size(); ++i) {
        auto& column = columns_[i];
        if (column.is_null == 0 && column.length > column.buffer.size()) {
            column.buffer.resize(column.length);
            binds_[i].buffer = column.buffer.data();
            binds_[i].buffer_length = column.buffer.size();
            if (mysql_stmt_fetch_column(statement_, &binds_[i], i, 0) != 0) return false;
            grown = true;
        }
        row.push_back(column.cell());
    }
    return !grown || mysql_stmt_bind_result(statement_, binds_.data()) == 0;
}

Cell MysqlRows::Column::cell() const {
    if (is_null != 0) return {};
    const std::string_view bytes(buffer.data(), length);
    if (is_document) return document_cell(bytes);
    switch (field.type) {
        case MYSQL_TYPE_TINY:
        case MYSQL_TYPE_SHORT:
        case MYSQL_TYPE_INT24:
        case MYSQL_TYPE_LONG:
        case MYSQL_TYPE_LONGLONG:
        case MYSQL_TYPE_YEAR:
            return integer_cell(bytes);
        case MYSQL_TYPE_BIT:
            return bits_cell(bytes);
        case MYSQL_TYPE_FLOAT:
            return native_float<float>(buffer);
        case MYSQL_TYPE_DOUBLE:
            return native_float<double>(buffer);
        case MYSQL_TYPE_DECIMAL:
        case MYSQL_TYPE_NEWDECIMAL:
            return decimal_cell(bytes);
        case MYSQL_TYPE_DATE:
        case MYSQL_TYPE_TIME:
        case MYSQL_TYPE_DATETIME:
        case MYSQL_TYPE_TIMESTAMP:
            return time_cell(bytes);
        default:
            return field.charsetnr == binary_charset ? binary_cell(bytes) : text_cell(bytes);
    }
}

}  // namespace snowshed::origins
