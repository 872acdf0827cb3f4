// Which module an address lies in. Takes no lock, and works before heapmon has started.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/fixed_text.h"
#include "core/host/allocators.h"
#include "core/host/libc_files.h"
#include "core/host/loaded_object.h"

namespace heapmon::inspect {

inline const link_map* module_at(uintptr_t address) {
  return LoadedObject::containing(reinterpret_cast<void*>(address));
}

inline std::string_view file_name_of(const link_map* module) {
  return base_name(module != nullptr && module->l_name != nullptr ? module->l_name : "");
}

inline bool is_libc(const link_map* module) { return is_libc_file(file_name_of(module)); }

// A library that holds an allocator and nothing else.
inline bool is_allocator_library(const link_map* module) { return allocator_in_file(file_name_of(module)) != nullptr; }

}  // namespace heapmon::inspect
