// The blocks of Abseil's, Boost's and Qt's containers, named as the program's author wrote the container.
//
// These libraries allocate types of their own, or mere bytes. But the stack leads from the allocator through the
// library's internals to the container, whose template arguments say what it holds.
#pragma once

#include <span>
#include <string_view>

#include "report/symbols/inference/named_type.h"

namespace heapmon::symbols {

// `functions` is the start of a stack, innermost first.
NamedType type_from_container(std::span<const std::string_view> functions);

// A quick test, which some other functions pass too.
bool may_be_container_code(std::string_view function);

}  // namespace heapmon::symbols
