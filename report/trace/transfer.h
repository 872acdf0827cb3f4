// Gets files and the library into the target, whatever it can see of the file system and whoever it runs as.
//
// Descriptors in the target last until its helper thread leaves. Everything here throws Error.
#pragma once

#include <cstdint>
#include <string>

#include "report/support/descriptor.h"
#include "report/trace/helper_thread.h"

namespace heapmon::trace {

struct SharedFile {
  Descriptor ours;
  int theirs;
};

// A new file in memory that cannot shrink.
SharedFile share_memory(HelperThread& helper, const std::string& name);

// The target's descriptor for a file of ours. It opens `path` itself if it can, and is sent ours otherwise.
int pass_file(HelperThread& helper, const Descriptor& file, const std::string& path);

// Loads a library for good, unless one with that file name is loaded already, and finds a function in it.
uint64_t load_function(HelperThread& helper, const std::string& library, const std::string& function);

}  // namespace heapmon::trace
