// The allocators that are in the process, and their *entries*: the functions through which blocks come and go.
//
// A process may have several. glibc's is always there, and again in each dlmopen namespace; another may replace it,
// stand beside it under a prefix, or be linked into the executable. The lists change only while the loader's list of
// modules cannot. A hook reads its own entry, which is complete before any call can reach it.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>
#include <span>

#include "core/base/atomic.h"
#include "core/base/fixed_text.h"
#include "core/host/allocators.h"
#include "preload/bind/patch.h"
#include "preload/bind/real.h"
#include "preload/bind/thunks.h"

namespace heapmon {

// The gigabytes of the address space in which an allocator has made blocks. Any thread may call.
class Regions {
 public:
  void add(const void* block) {
    if (!holds(block)) [[unlikely]] {
      std::atomic_ref(words_[word_of(block)]).fetch_or(bit_of(block));
    }
  }
  [[nodiscard]] bool holds(const void* block) const {
    return (load_relaxed(words_[word_of(block)]) & bit_of(block)) != 0;
  }

 private:
  static constexpr size_t kWords = 2048;
  static size_t word_of(const void* block) { return (reinterpret_cast<uintptr_t>(block) >> 36) % kWords; }
  static uint64_t bit_of(const void* block) { return uint64_t{1} << (reinterpret_cast<uintptr_t>(block) >> 30) % 64; }

  std::array<uint64_t, kWords> words_;
};

struct Entry;

struct Allocator {
  const link_map* module;  // Null for an unused place.
  AddressRange extent;
  const KnownAllocator* known;  // Or null.
  FixedText<48> prefix;
  bool has_plain_names;  // The module's malloc, free and operators are its own.
  bool is_left_alone;    // Hooks would see only some of its calls, or change what it does.
  bool is_counted;

  // Each is null if it has none.
  const Entry *malloc, *free, *control;
  size_t (*room_for)(size_t size, int flags);
  bool (*owns)(const void* pointer);
  int (*control_numbers)(const char* name, size_t* numbers, size_t* count);       // jemalloc's mallctlnametomib.
  int (*numeric_property)(const char* name, size_t* value);                       // tcmalloc's.
  bool (*visit_heap)(void* heap, bool all_blocks, void* visitor, void* context);  // mimalloc's.

  // What its operator new has turned out to do, if that was not known: see entries.cpp in preload/hooks.
  bool has_own_new;
  uint32_t news_passed_on;

  // In the executable: its larger variables, whose stale pointers would hide leaks. Unused places are empty.
  std::array<AddressRange, 64> variables;

  Regions regions;

  // Calls jemalloc's, past its hook. ENOENT if there is none.
  int mallctl(const char* name, void* old_value, size_t old_size, void* new_value = nullptr, size_t new_size = 0) const;

  [[nodiscard]] bool is_in_program() const { return module == LoadedObject::first(); }
  // Other than glibc's.
  [[nodiscard]] bool has_statistics() const { return control != nullptr || numeric_property != nullptr; }
  [[nodiscard]] bool is_glibc() const { return known == &kGlibcAllocator; }
};

struct Entry {
  void* real;  // The function, or its trampoline once it is patched.
  BlockSizes sizes;
  Allocator* allocator;  // Null for an unused place.
  // For an operator that is malloc or free by another name, that entry. Otherwise this one.
  const Entry* performer;

  const AllocatorFunction* function;
  uint8_t first_argument;  // Of those that the function's description covers.
  ThunkKind thunk_kind;
  PatchSite site;
  Patch patch;

  [[nodiscard]] void* hook() const;
};

inline constexpr size_t kMostAllocators = 20;

struct AllocatorList {
  std::array<Entry, kThunksOfAKind> entries;
  size_t entry_count, allocator_count;
  std::array<Allocator, kMostAllocators> allocators;
};
[[gnu::visibility("hidden")]] extern AllocatorList allocator_list;

inline auto used_allocators() {
  return std::span(allocator_list.allocators.data(), load_acquire(allocator_list.allocator_count));
}
inline auto used_entries() { return std::span(allocator_list.entries.data(), allocator_list.entry_count); }

// Null if there is no room.
Allocator* add_allocator(const link_map* module);
Entry* add_entry(Allocator& allocator);
void forget(Allocator& allocator);

Entry* entry_at(const void* function);  // Or at its trampoline. Null if none.

// The counted allocator, other than glibc's, in whose module the code lies. Null if none. Any thread may call.
const Allocator* allocator_with_code_at(uintptr_t address);

}  // namespace heapmon
