#pragma once

#include "origins/backend/backend.hpp"
#include "origins/backend/url.hpp"

namespace snowshed::origins::http {

[[nodiscard]] std::unique_ptr<Backend> make_backend(Url url);

}  // namespace snowshed::origins::http
