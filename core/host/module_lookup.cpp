#include "core/host/module_lookup.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/base/atomic.h"
#include "core/os/deadline.h"
#include "core/os/single_threaded.h"
#include "core/os/system.h"

extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace heapmon {
namespace {

// glibc's struct dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  AddressRange mapped;
  const link_map* map;
  uintptr_t eh_frame_header;
  std::array<uint64_t, 7> reserved;
};

// The private part of a link_map from its l_phdr on, as it is from glibc 2.17 to 2.34.
struct EntryTail {
  const ElfW(Phdr) * segments;
  uintptr_t entry_point;
  uint16_t segment_count;
  std::array<uintptr_t, 6> scopes_and_versions;
  uint32_t version_count, bucket_count;
  std::array<uintptr_t, 4> hash_table;
  uint32_t open_count;
  uint32_t kind : 2, is_relocated : 1;
};

struct {
  int (*find_object)(void*, FoundObject*);
  // Where a link_map has these, in words. They differ between versions and processors.
  size_t tail, mapped;
  // The array of namespaces that _rtld_global begins with.
  const uintptr_t* namespaces;
  size_t namespace_words;
  bool are_frees_hooked;
} loader;

// Walks are counted in two places by turns, so that a wait ends though new walks keep beginning.
alignas(64) struct {
  uint32_t turn;
  std::array<uint32_t, 2> counts;
} walks;

void full_fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

template <class T>
const T& field_of(const link_map* map, size_t word) {
  return *reinterpret_cast<const T*>(reinterpret_cast<const uintptr_t*>(map) + word);
}

std::span<const ElfW(Phdr)> segments_of(const link_map* map) {
  const auto& tail = field_of<EntryTail>(map, loader.tail);
  return {tail.segments, tail.segment_count};
}

// Finds the fields in the entry of this very module, whose values are known.
bool learn_entry_layout() {
  constexpr size_t kMostWords = 192;
  const link_map* own = first_module();
  while (own != nullptr && own->l_ld != _DYNAMIC) own = own->l_next;
  if (own == nullptr || &loader_state() != &_r_debug) return false;
  const auto start = reinterpret_cast<uintptr_t>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff), __ehdr_start.e_phnum);
  AddressRange mapped{start, start};
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_LOAD) mapped.end = std::max(mapped.end, own->l_addr + segment.p_vaddr + segment.p_memsz);
  }
  size_t word = sizeof(link_map) / sizeof(uintptr_t);
  while (word < kMostWords && field_of<EntryTail>(own, word).segments != segments.data()) ++word;
  const size_t tail = word;
  while (word < kMostWords && field_of<AddressRange>(own, word) != mapped) ++word;
  if (word == kMostWords || field_of<EntryTail>(own, tail).segment_count != segments.size()) return false;
  loader.tail = tail;
  store_release(loader.mapped, word);
  return field_of<EntryTail>(own, tail).is_relocated != 0;
}

// The array is followed by the number of namespaces in use, and that by a recursive mutex.
void learn_namespace_layout(const uintptr_t* globals) {
  constexpr size_t kLeastWords = 12, kMostWords = 28;
  if (globals == nullptr || globals[0] != reinterpret_cast<uintptr_t>(first_module())) return;
  for (size_t words = kLeastWords; words <= kMostWords; ++words) {
    const uintptr_t* after = globals + kMostNamespaces * words;
    const auto* lock = reinterpret_cast<const pthread_mutex_t*>(after + 1);
    if (*after - 1 >= kMostNamespaces || lock->__data.__kind != PTHREAD_MUTEX_RECURSIVE) continue;
    loader.namespaces = globals;
    loader.namespace_words = words;
    return;
  }
}

// A program that names _r_debug has a copy of it, which the loader does not keep up.
const r_debug* debuggers_list(const link_map* program) {
  for (const ElfW(Dyn)* entry = program->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr != 0) return reinterpret_cast<const r_debug*>(entry->d_un.d_ptr);
  }
  return &loader_state();
}

// The kernel maps these two, and leaves the gaps between their segments free for other mappings.
bool may_have_gaps(const link_map* map) { return map == first_module() || is_loader(map); }

AddressRange segment_around(const link_map* map, uintptr_t address) {
  for (const ElfW(Phdr) & segment : segments_of(map)) {
    const uintptr_t start = map->l_addr + segment.p_vaddr;
    const AddressRange range{start / page_bytes() * page_bytes(), start + segment.p_memsz};
    if (segment.p_type == PT_LOAD && range.contains(address)) return range;
  }
  return {};
}

// False if the walk met an entry that was freed under it.
bool walk_namespace(const link_map* map, uintptr_t address, bool is_careful, FoundModule& found) {
  for (const link_map* previous = nullptr; map != nullptr; previous = map, map = load_acquire(map->l_next)) {
    const auto& mapped = field_of<AddressRange>(map, loader.mapped);
    if (is_careful && (!is_readable(reinterpret_cast<uintptr_t>(map)) ||
                       !is_readable(reinterpret_cast<uintptr_t>(&mapped.end)) || map->l_prev != previous)) {
      return false;
    }
    if (!mapped.contains(address)) continue;
    const AddressRange part = may_have_gaps(map) ? segment_around(map, address) : mapped;
    if (!part.contains(address)) continue;
    found = {map, part, 0};
    break;
  }
  return true;
}

FoundModule walk_namespaces(uintptr_t address, bool is_careful) {
  constexpr int kMostAttempts = 100;
  FoundModule found{};
  for (unsigned index = 0; index < kMostNamespaces && found.map == nullptr; ++index) {
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      if (walk_namespace(first_in_namespace(index), address, is_careful, found)) break;
    }
  }
  return found;
}

FoundModule walk(uintptr_t address) {
  if (load_acquire(loader.mapped) == 0 && !learn_entry_layout()) return {};
  if (is_single_threaded()) return walk_namespaces(address, false);
  // Either the thread that frees sees this count, or this thread sees the list without the entry. That takes a full
  // fence on both sides.
  uint32_t& count = walks.counts[load_relaxed(walks.turn)];
  fetch_add(count, 1);
  full_fence();
  const FoundModule found = walk_namespaces(address, !load_relaxed(loader.are_frees_hooked));
  fetch_add(count, UINT32_MAX);
  return found;
}

}  // namespace

FoundModule find_module(uintptr_t address) {
  if (loader.find_object == nullptr) return walk(address);
  FoundObject found;
  if (loader.find_object(reinterpret_cast<void*>(address), &found) != 0) return {};
  return {found.map, found.mapped, found.eh_frame_header};
}

FoundModule find_module_with_unwind_data(uintptr_t address) {
  FoundModule found = find_module(address);
  if (loader.find_object != nullptr || found.map == nullptr) return found;
  for (const ElfW(Phdr) & segment : segments_of(found.map)) {
    if (segment.p_type == PT_GNU_EH_FRAME) found.eh_frame_header = found.map->l_addr + segment.p_vaddr;
  }
  return found;
}

bool is_relocated(const link_map* module) {
  // The loader tells _dl_find_object of a module only after it has bound it.
  if (loader.find_object != nullptr) return find_module(reinterpret_cast<uintptr_t>(module->l_ld)).map != nullptr;
  // A further namespace lists the loader by an empty entry.
  return loader.mapped == 0 || field_of<EntryTail>(module, loader.tail).is_relocated != 0 ||
         field_of<AddressRange>(module, loader.mapped).end == 0;
}

const link_map* first_in_namespace(unsigned index) {
  if (index == 0) return first_module();
  if (loader.namespaces != nullptr) {
    return reinterpret_cast<const link_map*>(load_acquire(loader.namespaces[index * loader.namespace_words]));
  }
  // From version 2 on, which came with glibc 2.35, each list is followed by a pointer to the next.
  const r_debug* list = debuggers_list(first_module());
  for (; list != nullptr && index > 0; --index) {
    list = list->r_version >= 2 ? *reinterpret_cast<const r_debug* const*>(list + 1) : nullptr;
  }
  return list != nullptr ? list->r_map : nullptr;
}

bool prepare_module_lookup(void* find_object, const void* loader_globals) {
  loader.find_object = reinterpret_cast<decltype(loader.find_object)>(find_object);
  if (find_object != nullptr) return true;
  learn_namespace_layout(static_cast<const uintptr_t*>(loader_globals));
  return learn_entry_layout();
}

void wait_for_module_lookups() {
  if (loader.find_object != nullptr) return;
  full_fence();
  for (const uint32_t side : {0U, 1U}) {
    if (load_acquire(walks.counts[side]) == 0) continue;
    store_relaxed(walks.turn, 1 - side);
    // A debugger or a collector may have stopped the thread that is walking.
    for (const Deadline deadline(1000 * kMillisecond); load_acquire(walks.counts[side]) != 0 && deadline.wait();) {
    }
  }
}

void set_loader_frees_hooked(bool are_hooked) { store_relaxed(loader.are_frees_hooked, are_hooked); }

void forget_module_lookups() {
  if (loader.find_object == nullptr) walks.counts = {};
}

}  // namespace heapmon
