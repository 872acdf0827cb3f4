// Reads a compact profile. Callers use read.h.
#pragma once

#include "report/model/profile.h"
#include "report/store/profile_file.h"

namespace heapmon {

Profile read_compact(const ProfileFile& file);
Process read_compact_process(const ProfileFile& file);

}  // namespace heapmon
