// Loads libunwind, for HEAPMON_UNWINDER=libunwind and verify only.
#pragma once

namespace heapmon {

// Needs libc to be initialised; until then the cached unwinder serves. Takes the loader's lock.
void load_reference_unwinder();
// Hands what was loaded to the recording, as a forked child must do again.
void use_reference_unwinder();

}  // namespace heapmon
