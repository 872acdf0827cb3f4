// Opens profiles of either kind, mapped or compact, trusting none of their bytes.
//
// A file that is truncated, corrupt, foreign or of a newer version throws an Error that names it and the cause. Time
// and memory are bounded by the file's size. A running process is never disturbed.
#pragma once

#include <string>
#include <string_view>

#include "report/model/profile.h"

namespace heapmon {

inline constexpr std::string_view kProfileSuffix = ".heapmon";

Profile read_profile(const std::string& path);
Profile read_profile(int descriptor, const std::string& path);

// Reads the header alone. Of a mapped profile's totals, only allocations, bytes and the peak are set, and they lack
// what is still in its buffers.
Process read_process(const std::string& path, bool* is_compact = nullptr);

}  // namespace heapmon
