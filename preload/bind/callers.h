// Link-time optimisation may copy an allocator's fast paths into the program's own functions. A hook on its entries
// would then see a block come and never see it go, and call it a leak. The copies still call the allocator's slow
// paths, so a look at who calls those tells whether this has happened.
#pragma once

#include "core/host/program_symbols.h"
#include "preload/bind/allocator_symbols.h"

namespace heapmon {

// For an allocator in the executable. Sets its `is_left_alone` if so, and notes the entries into which distant code
// jumps.
void examine_callers(Allocator& allocator, const ModuleSymbols& symbols, const ProgramSymbols& file);

}  // namespace heapmon
