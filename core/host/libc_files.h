// Until 2.34, glibc kept threads, timers and dlopen in libraries of their own, and its files had the version in their
// names: libc.so.6 was a link to libc-2.28.so. This tells its files by either name, without the folder.
#pragma once

#include <string_view>

namespace heapmon {

// Whether the file is glibc's library of that name, such as "libpthread".
constexpr bool is_glibc_file(std::string_view file, std::string_view library) {
  if (!file.starts_with(library)) return false;
  file.remove_prefix(library.size());
  return file.starts_with(".so") || file.starts_with("-2.");
}

// libc, or one of the libraries that have since become part of it.
constexpr bool is_libc_file(std::string_view file) {
  return is_glibc_file(file, "libc") || is_glibc_file(file, "libpthread") || is_glibc_file(file, "libdl") ||
         is_glibc_file(file, "librt");
}

constexpr bool is_loader_file(std::string_view file) {
  return file.starts_with("ld-linux") || is_glibc_file(file, "ld");
}

}  // namespace heapmon
