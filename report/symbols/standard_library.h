// Tells the code of the C, C++ and Rust standard libraries from the user's.
#pragma once

#include <string_view>

#include "report/model/profile.h"

namespace heapmon::symbols {

// A library that holds nothing else, by its base name; or an allocator's.
bool is_runtime_module(std::string_view name);

// A function that was compiled into another module. `file` is where it is defined, if known.
bool is_standard_function(std::string_view function, std::string_view file, Language language);

}  // namespace heapmon::symbols
