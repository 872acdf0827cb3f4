// The library starts before libc has set `environ`, so getenv finds nothing then. This reads the variables that the
// process was started with from where the kernel put them, on the main stack.
#pragma once

#include <cstdint>
#include <string_view>

extern "C" [[gnu::weak]] void* __libc_stack_end;

namespace heapmon {

// Null if there is no such variable.
inline const char* first_variable(std::string_view name) {
  const auto* count = static_cast<const uintptr_t*>(__libc_stack_end);
  for (const auto* entry = reinterpret_cast<const char* const*>(count + *count + 2); *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    if (text.starts_with(name) && text.size() > name.size() && text[name.size()] == '=')
      return *entry + name.size() + 1;
  }
  return nullptr;
}

}  // namespace heapmon
