// mlockall locks the whole address space, and fails if that is larger than the program's limit. heapmon's mappings
// would count against the limit, and its sparse tables would be filled with pages. This locks the program's memory
// alone.
#pragma once

namespace heapmon {

int lock_programs_memory(int flags);

}  // namespace heapmon
