#pragma once

#include <mysql.h>

#include <span>
#include <vector>

#include "origins/sql/driver.hpp"

namespace snowshed::origins {

/// Reads the rows of a statement that has been executed.
class MysqlRows {
public:
    /// `fields` are the statement's own.
    MysqlRows(MYSQL_STMT* statement, std::span<MYSQL_FIELD> fields);

    /// False at the end, and on an error.
    [[nodiscard]] bool next(sql::Row& row);
    [[nodiscard]] bool ended() const { return fetched_ == MYSQL_NO_DATA; }

private:
    struct Column {
        MYSQL_FIELD field;
        bool is_document = false;
        std::string buffer;
        unsigned long length = 0;
        my_bool is_null = 0;

        [[nodiscard]] sql::Cell cell() const;
    };

    MYSQL_STMT* statement_;
    std::vector<Column> columns_;
    std::vector<MYSQL_BIND> binds_;
    int fetched_ = 0;
};

}  // namespace snowshed::origins
