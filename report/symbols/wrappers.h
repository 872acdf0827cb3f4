// Functions that are known by their names to allocate only on behalf of their callers, and so are never a site.
//
// Most wrappers are found from their code: see inference/find_wrappers.h. The list has what that cannot find: those
// that get the size from a type or a format, that call through a table of functions, or that have unnamed helpers. It
// also has the conventional `xmalloc` family, which is a wrapper even with one caller.
#pragma once

#include <cstdint>
#include <string_view>

namespace heapmon::symbols {

// `malloc`, `operator new` and the like, wherever they are defined.
bool is_allocator_entry(std::string_view function);

// For the symbol of such an entry, or of `strdup`, the arguments that decide the block's size: bit 0 is the first.
// For any other symbol, 0.
uint8_t size_arguments_of_entry(std::string_view symbol);

bool is_known_wrapper(std::string_view function);

}  // namespace heapmon::symbols
