#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "core/rules/key_hash.hpp"

namespace snowshed {

/// The map's keys are views, usually into the objects that it points to.
template <class T>
using KeyMap = boost::unordered_flat_map<KeyView, T, KeyHash>;

}  // namespace snowshed
