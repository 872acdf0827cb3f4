// A hook must know which module an address lies in, and may not take the loader's lock to find out. Since 2.35 glibc
// has _dl_find_object for that. On an older one this walks the loader's list, which another thread's dlclose may
// change meanwhile. The loader unlinks an entry before it frees it, so the hook on `free` lets the walks finish first.
//
// Any thread may call. Only wait_for_module_lookups() blocks.
#pragma once

#include <link.h>

#include <cstdint>

// The loader's own. Weak, so that the library lists libc as its only dependency.
#pragma weak _r_debug
extern "C" [[gnu::weak]] r_debug* _dl_debug_addr;  // musl's way to the same.

namespace heapmon {

struct AddressRange {
  uintptr_t start, end;

  [[nodiscard]] bool contains(uintptr_t address) const { return address - start < end - start; }
  bool operator==(const AddressRange&) const = default;
};

struct FoundModule {
  const link_map* map;  // Null if the address is in no module.
  AddressRange mapped;  // For the program and the loader, it may be only the segment that holds the address.
  uintptr_t eh_frame_header;
};

inline const r_debug& loader_state() { return &_dl_debug_addr != nullptr ? *_dl_debug_addr : _r_debug; }

// The program; `l_next` leads through the other modules in the order in which symbols are looked up.
inline const link_map* first_module() { return loader_state().r_map; }
inline bool is_loader(const link_map* map) { return map->l_addr == loader_state().r_ldbase && map != first_module(); }

// Only the module's entry is read, so the module may be on its way out. `eh_frame_header` may be left 0.
FoundModule find_module(uintptr_t address);
// For an address in a module that stays loaded, such as one on the caller's stack.
FoundModule find_module_with_unwind_data(uintptr_t address);

// Whether the loader has bound the module's imports.
bool is_relocated(const link_map* module);

// The first module of each of the loader's namespaces in turn; `dlmopen` makes all but the first. Null for an empty
// one.
inline constexpr unsigned kMostNamespaces = 16;
const link_map* first_in_namespace(unsigned index);

// Takes the addresses of _dl_find_object and _rtld_global, or null. False if the loader's entries are laid out in an
// unknown way, so that no module can be found. It may not race with a dlclose.
bool prepare_module_lookup(void* find_object, const void* loader_globals);

// For the hook on `free`, when the loader calls it.
void wait_for_module_lookups();
// Unless the loader's frees reach that hook, a walk has the kernel test each pointer before it follows it.
void set_loader_frees_hooked(bool are_hooked);
// In a forked child, where the other threads' walks will never end.
void forget_module_lookups();

}  // namespace heapmon
