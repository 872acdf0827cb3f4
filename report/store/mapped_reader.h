// Turns a mapped profile into a Profile. Callers use read.h.
#pragma once

#include "report/model/profile.h"
#include "report/store/profile_file.h"

namespace heapmon {

Profile read_mapped(const ProfileFile& file);

}  // namespace heapmon
