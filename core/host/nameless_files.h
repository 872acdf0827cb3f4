// A program may load code from a memfd, or from another file without a name, and close the descriptor at once. The
// loader maps only the code, so the symbols would be out of anyone's reach. While the descriptor is still open, this
// maps the whole file, for the heapmon command to read through /proc. The mapping is never touched here, and takes no
// memory that the loaded module does not hold already. It outlives the module only within a small budget.
//
// Any thread may call, in a shield. It takes a lock, and a forked child keeps the mappings.
#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace heapmon {

// While the loader is adding modules, and holds its lock.
void hold_nameless_files();

// After a module may have been unloaded.
bool holds_nameless_files();
void release_nameless_files();

// A module without a build id is known by its path, size and time of modification. Two memfds may share all three, so
// this stands in for the time.
inline uint64_t nameless_file_stamp(uint64_t modified_ns, uint64_t inode) { return modified_ns + inode; }

// Gives the status that a held file had when it was loaded. False if it is not held.
bool find_nameless_file(uint64_t inode, struct stat& status);

}  // namespace heapmon
