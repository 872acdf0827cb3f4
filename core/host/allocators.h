// The one table of the allocators that heapmon knows by name. The library uses it to recognise the program's allocator
// and to ask it questions, and the command uses it for `--allocator` and to pass over an allocator's frames. To add an
// allocator, add a row, and list its own functions in allocator_functions.h. An allocator that has no row still works,
// through a slower table of blocks.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "core/base/fixed_text.h"
#include "core/host/allocator_functions.h"

namespace heapmon {

inline constexpr std::string_view kAnyPrefix = "*";

// A symbol that tells that a module holds an allocator, and under which prefix.
struct AllocatorMarker {
  std::string_view prefix, name;

  // These take any prefix for none.
  [[nodiscard]] std::string_view plain_prefix() const { return prefix != kAnyPrefix ? prefix : ""; }
  [[nodiscard]] FixedText<64> plain_name() const {
    FixedText<64> whole{};
    return whole << plain_prefix() << name;
  }
};

// In the lists, unused places are empty. Names of functions lack the prefix.
struct KnownAllocator {
  std::string_view name;  // As profiles and `heapmon run --allocator` give it.
  std::array<AllocatorMarker, 4> markers;
  std::string_view size_function;  // size_t f(void* block): the room that a block has.
  // The rest are empty for glibc's, which shares its library with much else.
  std::string_view file_start{};                   // How the names of its libraries begin.
  std::string_view library{};                      // The one that `heapmon run --allocator` preloads,
  std::string_view debian_package{};               // and where to get it.
  std::span<const AllocatorFunction> functions{};  // Besides the standard ones.
  // With one of these after the prefix, a function takes a heap before its other arguments.
  std::array<std::string_view, 2> heap_infixes{};
  // size_t f(size_t size, int flags): the room that a request gets. It takes no lock, and may ignore the flags.
  std::string_view room_function{};
  std::string_view owner_function{};  // bool f(void* pointer): whether it points into the allocator's memory.
  // It takes some memory for itself through malloc, as the first time that it is asked for a block's size.
  bool allocates_for_itself = false;

  // For a copy that is linked into an executable.
  std::string_view own_text{};                   // Part of its messages, which stripping leaves in the file.
  std::array<std::string_view, 4> internals{};   // How the names of its other functions begin.
  std::array<std::string_view, 3> slow_paths{};  // Parts of the names of what an inlined fast path would call.
  std::string_view constructor{};                // It maps memory, and the loader calls it.
  std::string_view operators_marker{};           // It comes with the allocator's operator new and delete.
};

inline constexpr std::array kKnownAllocators{
    KnownAllocator{.name = "glibc", .markers = {{{"", "gnu_get_libc_version"}}}, .size_function = "malloc_usable_size"},
    KnownAllocator{
        .name = "jemalloc",
        .markers = {{{kAnyPrefix, "mallocx"}, {kAnyPrefix, "malloc_message"}, {"je_", "malloc"}, {"_rjem_", "malloc"}}},
        .size_function = "malloc_usable_size",
        .file_start = "libjemalloc",
        .library = "libjemalloc.so.2",
        .debian_package = "libjemalloc2",
        .functions = kJemallocFunctions,
        .room_function = "nallocx",
        .own_text = "<jemalloc>: ",
        .internals = {"je_", "_rjem_", "fallback_impl", "handleOOM"},
        .slow_paths = {"malloc_default", "free_default", "sdallocx_default"},
        .constructor = "jemalloc_constructor",
        .operators_marker = "_ZL9handleOOMmb"},
    KnownAllocator{.name = "tcmalloc",
                   .markers = {{{"tc_", "newarray_nothrow"}}},
                   .size_function = "malloc_size",
                   .file_start = "libtcmalloc",
                   .library = "libtcmalloc_minimal.so.4",
                   .debian_package = "libtcmalloc-minimal4",
                   .functions = kTcmallocFunctions,
                   .room_function = "nallocx",
                   .allocates_for_itself = true,
                   .own_text = "tcmalloc: ",
                   .internals = {"tc_", "_ZN8tcmalloc", "TCMalloc_"}},
    KnownAllocator{.name = "mimalloc",
                   .markers = {{{"mi_", "process_init"}, {"mi_", "usable_size"}, {"mi_", "heap_malloc"}}},
                   .size_function = "usable_size",
                   .file_start = "libmimalloc",
                   .library = "libmimalloc.so.2",
                   .debian_package = "libmimalloc2.0",
                   .functions = kMimallocFunctions,
                   .heap_infixes = {"heap_", "theap_"},
                   .room_function = "good_size",
                   .owner_function = "is_in_heap_region",
                   .own_text = "mimalloc: ",
                   .internals = {"mi_", "_mi_"},
                   .slow_paths = {"mi_malloc_generic", "mi_free_generic"}},
    KnownAllocator{.name = "tbbmalloc",
                   .markers = {{{"scalable_", "malloc"}}},
                   .size_function = "msize",
                   .file_start = "libtbbmalloc",
                   .library = "libtbbmalloc_proxy.so.2",
                   .debian_package = "libtbbmalloc2",
                   .functions = kTbbFunctions,
                   .internals = {"scalable_", "_ZN3rml"}},
};

inline constexpr const KnownAllocator& kGlibcAllocator = kKnownAllocators[0];

// What a profile calls an allocator that is linked into the executable and has no row.
inline constexpr std::string_view kUnknownAllocatorInProgram = "its own allocator";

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

// From its name in a symbol table.
constexpr bool is_internal_to(const KnownAllocator& allocator, std::string_view function) {
  // C++ puts _Z, perhaps an L, and the length before a name that is in no namespace.
  if (function.starts_with("_Z") && !function.starts_with("_ZN")) {
    function.remove_prefix(std::min(function.find_first_not_of("L0123456789", 2), function.size()));
  }
  return std::ranges::any_of(allocator.internals,
                             [&](std::string_view start) { return !start.empty() && function.starts_with(start); });
}

}  // namespace heapmon
