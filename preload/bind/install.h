// The loader binds a program's calls to our exports only if the library comes first in its search. After an attach it
// comes last, an allocator may have been preloaded ahead of it, and jemalloc's own functions are not exported at all.
// This installs the hooks of hook_list.h in those cases, and takes them out again.
#pragma once

namespace heapmon {

// False if some page could not be written. The list of modules must not change meanwhile.
bool redirect_to_hooks(bool is_on);

}  // namespace heapmon
