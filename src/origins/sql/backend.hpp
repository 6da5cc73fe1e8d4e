#pragma once

#include "origins/backend/backend.hpp"
#include "origins/sql/driver.hpp"

namespace snowshed::origins::sql {

[[nodiscard]] std::unique_ptr<Backend> make_backend(Driver driver, Millis timeout);

}  // namespace snowshed::origins::sql
