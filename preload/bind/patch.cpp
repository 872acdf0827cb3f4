#include "preload/bind/patch.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/base/address.h"
#include "core/os/system.h"

namespace heapmon {
namespace {

uintptr_t page_of(uintptr_t address) { return address / page_bytes() * page_bytes(); }

bool make(const CodeChange& change) {
  if (change.place == nullptr) return true;
  const uintptr_t start = page_of(address_of(change.place));
  const size_t bytes = address_of(change.place) + change.size - start;
  const int usual = PROT_READ | PROT_EXEC | guard_of_code(LoadedObject(LoadedObject::containing(change.place)));
  if (system_call(SYS_mprotect, start, bytes, usual | PROT_WRITE) != 0) return false;
  store_at_once(change);
  system_call(SYS_mprotect, start, bytes, usual);
  return true;
}

}  // namespace

// It looks below the module, because the heap grows from above the executable, and the stack from above the libraries.
uint8_t* PatchPlanner::stub_near(uintptr_t address, uintptr_t reach) {
  const AddressRange near{address - std::min(address, reach), address + reach};
  Page* page = page_count_ != 0 ? &pages_[page_count_ - 1] : nullptr;
  if (page != nullptr && (page->used == page_bytes() || !near.contains(address_of(page->start)))) page = nullptr;
  const uintptr_t module = page_of(LoadedObject(LoadedObject::containing(code_at(address))).extent().start);
  for (uintptr_t below = page_bytes(); page == nullptr; below += round_up(below / 4, page_bytes())) {
    if (page_count_ == pages_.size() || below >= std::min(module, reach)) return nullptr;
    // The kernel takes that place if it is free, and otherwise chooses for itself.
    const long start =
        system_call(SYS_mmap, module - below, page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start < 0) return nullptr;
    if (near.contains(static_cast<uintptr_t>(start))) {
      page = &(pages_[page_count_++] = {code_at(start), 0});
    } else {
      system_call(SYS_munmap, start, page_bytes());
    }
  }
  page->used += kStubBytes;
  return page->start + page->used - kStubBytes;
}

bool PatchPlanner::finish() {
  return std::all_of(pages_.data(), pages_.data() + page_count_, [](const Page& page) {
    return system_call(SYS_mprotect, page.start, page_bytes(), PROT_READ | PROT_EXEC) == 0;
  });
}

bool apply(const Patch& patch) { return make(patch.landing) && make(patch.entry); }

bool revert(const Patch& patch) { return make(patch.original); }

}  // namespace heapmon
