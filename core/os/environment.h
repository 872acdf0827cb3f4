// The library starts before libc has set `environ`, so getenv finds nothing then. This reads the variables that the
// process was started with from where the kernel put them, on the main stack.
#pragma once

#include <cstdint>
#include <string_view>

extern "C" [[gnu::weak]] void* __libc_stack_end;

namespace heapmon {

// Set by core/host/libc.cpp. The variables follow the null that ends the arguments.
[[gnu::visibility("hidden")]] inline constinit char** first_arguments = nullptr;

inline char** first_variables() {
  char** entry = first_arguments;
  while (*entry != nullptr) ++entry;
  return entry + 1;
}

// Null if there is no such variable.
inline const char* first_variable(std::string_view name) {
  for (char** entry = first_arguments != nullptr ? first_variables() : nullptr; entry != nullptr && *entry != nullptr;
       ++entry) {
    const std::string_view text(*entry);
    if (text.starts_with(name) && text.size() > name.size() && text[name.size()] == '=')
      return *entry + name.size() + 1;
  }
  return nullptr;
}

}  // namespace heapmon
