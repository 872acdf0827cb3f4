// Calls to a function inside the executable, and calls through a pointer that was saved earlier, pass no table that
// could be redirected. To see them, heapmon changes the function's first bytes into a jump to its hook. The
// instructions that were there move to a *trampoline*, through which the hook calls the real function.
//
// While other threads run, any of them may stand between two of those instructions. Then only the first instruction
// is changed, by a single store. If it is too short for a jump, a short one leads to a long one in the padding between
// functions; or the jump takes the following bytes as they are for its distance, and is met where they happen to lead.
// Taking a patch out is always safe, as trampolines are never freed. One thread at a time may call.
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
  bool has_many_ways_in;  // A thread or a jump may arrive at its second instruction.
};

// Plans patches, and holds the memory for their trampolines.
class PatchPlanner {
 public:
  // False if the function cannot be patched safely.
  bool plan(Patch& patch, PatchSite site, void* hook);
  // Makes that memory executable. False if the system forbids it.
  bool finish();

 private:
  struct Page {
    uint8_t* start;
    size_t used;
  };

  Page* add_page(uintptr_t wanted, AddressRange acceptable);
  uint8_t* stub_near(uintptr_t address);
  bool plan_by_padding(Patch& patch, uintptr_t stub);
  bool take_landing_at(uintptr_t target);
  bool plan_by_following_bytes(Patch& patch, size_t room, size_t length, void* hook);

  std::array<Page, 128> pages_{};
  std::array<uintptr_t, 128> landings_{}, far_landings_{};  // In padding, and in pages of their own.
  size_t page_count_ = 0, landing_count_ = 0, far_landing_count_ = 0;
};

// False if the system forbids it.
bool apply(const Patch& patch);
bool revert(const Patch& patch);

}  // namespace heapmon
