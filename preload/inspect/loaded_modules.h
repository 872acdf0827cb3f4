// Which module an address lies in. Takes no lock, and works before heapmon has started.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <string_view>

namespace heapmon::inspect {

inline const link_map* module_at(uintptr_t address) {
  dl_find_object found{};
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

inline std::string_view file_name_of(const link_map* module) {
  std::string_view path = module != nullptr && module->l_name != nullptr ? module->l_name : "";
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

inline bool is_libc(const link_map* module) { return file_name_of(module).starts_with("libc.so"); }

// A library that holds an allocator and nothing else.
inline bool is_allocator_library(const link_map* module) {
  const std::string_view name = file_name_of(module);
  return name.starts_with("libjemalloc") || name.starts_with("libtcmalloc") || name.starts_with("libmimalloc");
}

}  // namespace heapmon::inspect
