// A profile that is being recorded says where the process's code lies in memory. Anything that repeats this defeats
// ASLR for that process, and for a parent or sibling that shares its layout. So the real addresses are replaced as a
// profile is read, and no report, export or snapshot can hold them.
#pragma once

#include "report/model/profile.h"

namespace heapmon {

// Modules and generated code get made-up places, which are the same in each reading of one process.
void replace_load_addresses(Profile& profile);

}  // namespace heapmon
