// Types that the names of the C and C++ libraries' own functions give away.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/symbols/inference/named_type.h"

namespace heapmon::symbols {

// `functions` is the start of a stack, innermost first.
NamedType type_from_names(std::span<const std::string_view> functions);

// Puts what it is for in place of a library's internal type: `map<int, Order> node`.
std::string familiar_type(std::string_view type, std::span<const std::string_view> functions);

}  // namespace heapmon::symbols
