// The loader binds a call to our exports only if it is made by a standard name, and the library comes first in the
// search. This installs the hooks for all other calls, and takes them out again:
//  - After an attach the library comes last, or an allocator was preloaded ahead of it. Calls are redirected to the
//  exports.
//  - A call by one of an allocator's own names, or through a handle, RTLD_DEEPBIND or dlmopen, is redirected to an
//  entry's thunk.
//  - An entry is patched if it is in the executable, or after an attach, when the program may already hold its address.
// The loader's list of modules must not change meanwhile.
#pragma once

#include <cstdint>

namespace heapmon {

// False if the standard functions could not be redirected. What else could not be done is noted in `real.gaps`.
bool install_hooks();
bool remove_hooks();

// Redirecting glibc's entries copies a dozen of its pages. That can wait while no module can reach them, which is until
// the loader next allocates. The first is called before install_hooks(), and the second returns format::Gap bits.
void postpone_glibcs_entries();
uint32_t hook_glibcs_entries();

// For the modules that the loader has just mapped, and is about to bind. Returns format::Gap bits.
uint32_t hook_new_modules();

}  // namespace heapmon
