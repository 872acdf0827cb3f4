// Calls to a function inside the executable, and calls through a pointer that was saved earlier, pass no table that
// could be redirected. To see them, heapmon changes the function's first bytes into a jump to its hook. The
// instructions that were there move to a *trampoline*, through which the hook calls the real function.
//
// While other threads run, any of them may stand between two of those instructions. Then just one instruction is
// changed, by a single store, and what comes before it is undone on the way to the hook. If none is long enough for a
// jump, a short jump leads to a long one in padding that never runs. Taking a patch out is always safe, as
// trampolines are never freed. One thread at a time may call.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/host/loaded_object.h"

namespace heapmon {

struct CodeChange {
  uint8_t* place;  // Null for none.
  size_t size;
  std::array<uint8_t, 8> bytes;
};

struct Patch {
  void* trampoline;    // Null until it is planned.
  CodeChange landing;  // It goes in first, and stays.
  CodeChange entry, original;
};

struct PatchSite {
  AddressRange function;
  uint64_t distant_targets;  // A bit for each of its first bytes to which code outside it jumps.
};

// Plans patches, and holds the memory for their trampolines.
class PatchPlanner {
 public:
  explicit PatchPlanner(bool has_threads) : has_threads_(has_threads) {}

  // False if the function cannot be patched safely. Each processor's folder has its own.
  bool plan(Patch& patch, PatchSite site, void* hook);
  // Makes that memory executable. False if the system forbids it.
  bool finish();

 private:
  static constexpr size_t kStubBytes = 128;

  struct Page {
    uint8_t* start;
    size_t used;
  };

  uint8_t* stub_near(uintptr_t address, uintptr_t reach);
  uintptr_t take_padding_near(uintptr_t address);

  bool has_threads_;
  std::array<Page, 8> pages_{};
  std::array<uintptr_t, 128> landings_{};
  size_t page_count_ = 0, landing_count_ = 0;
};

// False if the system forbids it.
bool apply(const Patch& patch);
bool revert(const Patch& patch);

// Each processor's folder has these too. The first changes writable code so that every thread sees all or nothing.
void store_at_once(const CodeChange& change);
// What mprotect must be told besides, so that the module's code stays as well protected as it was.
int guard_of_code(const LoadedObject& module);

}  // namespace heapmon
