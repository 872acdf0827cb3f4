// What a mapped profile's header says of its process, and whether that process still runs.
#pragma once

#include "core/format/layout.h"
#include "report/model/profile.h"
#include "report/store/profile_file.h"

namespace heapmon {

Process process_of(const ProfileFile& file, const format::Header& header);

}  // namespace heapmon
