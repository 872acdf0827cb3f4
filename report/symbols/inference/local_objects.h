// The objects that a function declares, which tell a copy that somebody wanted from one that crept in, and which line
// builds a stream.
#pragma once

#include <cstdint>
#include <string_view>

#include "report/symbols/die.h"

namespace heapmon::symbols {

// Whether the line declares a variable that holds an object whose class has a name that starts so, and may be changed.
// The variable of a range-based `for` does not count.
bool declares_changeable(const Die& function, uint32_t line, std::string_view type);

// Where the last of the string streams that are in scope at the instruction is declared; 0 if there is none. Static
// ones do not count.
uint32_t line_of_string_stream(const Die& function, uint64_t address, uint32_t line);

}  // namespace heapmon::symbols
