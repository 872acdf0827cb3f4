// The one table of the allocators that heapmon knows by name. The library uses it to recognise the program's allocator
// and to ask it questions, and the command uses it for `--allocator` and to pass over an allocator's frames. To add an
// allocator, add a row. An allocator that has no row still works, through a slower table of blocks.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace heapmon {

struct KnownAllocator {
  std::string_view name;    // As profiles and `heapmon run --allocator` give it.
  std::string_view marker;  // A function that it alone exports.
  // These are empty for glibc's, which shares its library with much else.
  std::string_view file_start{};      // How the names of its libraries begin.
  std::string_view library{};         // The one that `heapmon run --allocator` preloads,
  std::string_view debian_package{};  // and where to get it.
  // size_t f(size_t size, int flags): the room that a request gets. It takes no lock, and may ignore the flags.
  std::string_view room_function{};
  bool has_mallctl = false;  // And the rest of jemalloc's interface.
  // It takes some memory for itself through malloc, as the first time that it is asked for a block's size.
  bool allocates_for_itself = false;
};

inline constexpr std::array kKnownAllocators{
    KnownAllocator{.name = "glibc", .marker = "gnu_get_libc_version"},
    KnownAllocator{.name = "jemalloc",
                   .marker = "mallctl",
                   .file_start = "libjemalloc",
                   .library = "libjemalloc.so.2",
                   .debian_package = "libjemalloc2",
                   .room_function = "nallocx",
                   .has_mallctl = true},
    KnownAllocator{.name = "tcmalloc",
                   .marker = "tc_malloc",
                   .file_start = "libtcmalloc",
                   .library = "libtcmalloc_minimal.so.4",
                   .debian_package = "libtcmalloc-minimal4",
                   .room_function = "nallocx",
                   .allocates_for_itself = true},
    KnownAllocator{.name = "mimalloc",
                   .marker = "mi_malloc",
                   .file_start = "libmimalloc",
                   .library = "libmimalloc.so.2",
                   .debian_package = "libmimalloc2.0",
                   .room_function = "mi_good_size"},
};

inline constexpr const KnownAllocator& kGlibcAllocator = kKnownAllocators[0];

// Null if no row is like that.
template <class IsLike>
constexpr const KnownAllocator* find_allocator(IsLike is_like) {
  const auto found = std::ranges::find_if(kKnownAllocators, is_like);
  return found != kKnownAllocators.end() ? &*found : nullptr;
}

// For a library that holds an allocator and nothing else.
constexpr const KnownAllocator* allocator_in_file(std::string_view file_name) {
  return find_allocator(
      [&](const KnownAllocator& row) { return !row.file_start.empty() && file_name.starts_with(row.file_start); });
}

}  // namespace heapmon
