#pragma once

#include "origins/backend.hpp"
#include "origins/sql/driver.hpp"

namespace snowshed::origins::sql {

[[nodiscard]] std::unique_ptr<Backend> make_backend(Driver driver);

}  // namespace snowshed::origins::sql
