// The functions that the hooks forward to, and what is known of the allocator that they belong to.
//
// They are found once, by reading the loaded modules' symbol tables, before the process has a second thread or while
// the loader's list cannot change. Afterwards any thread may read them.
#pragma once

#include <link.h>

#include <array>
#include <string_view>

#include "core/base/atomic.h"
#include "core/host/allocators.h"
#include "core/host/loaded_object.h"
#include "core/track/tracker.h"
#include "preload/bind/hook_list.h"

namespace heapmon {

// How to ask an allocator about one of its blocks. The functions are null if it cannot be asked.
struct BlockSizes {
  size_t (*span)(void* block);  // See Shadow.
  size_t (*usable)(void* block);
  bool may_allocate;  // As it answers.
};

// glibc keeps a chunk's size in the word before the block. The flags in its low bits never change its class.
[[gnu::always_inline]] inline size_t glibc_span(void* block) { return load_relaxed(static_cast<size_t*>(block)[-1]); }

struct Allocator;

struct Real {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define HEAPMON_POINTER(result, name, parameters) result(*name) parameters;
  HEAPMON_ALLOCATOR_HOOKS(HEAPMON_POINTER)
  HEAPMON_PROCESS_HOOKS(HEAPMON_POINTER)
#undef HEAPMON_POINTER
#define HEAPMON_POINTER(name) decltype(name) old_##name;
  HEAPMON_VERSIONED_HOOKS(HEAPMON_POINTER)
#undef HEAPMON_POINTER
  std::array<void*, kOperatorNames.size()> operators;
  // Whether a form is known to be malloc or free by another name. If not it is only passed on, and whatever it takes
  // from malloc is counted there.
  std::array<bool, kOperatorNames.size()> is_operator_plain;

  // What a call from libc would reach, if that is not our hook.
  void* (*earlier_realloc)(void*, size_t);
  void (*earlier_free)(void*);

  const link_map* own_module;
  const link_map* allocator_module;
  const link_map* unwinding_runtime;  // Defines __register_frame; null unless the program started with one.
  // Where the search for a real function starts.
  const link_map* search_start;
  // The loader's frees tell of unloaded modules.
  uintptr_t loader_start, loader_bytes;
  const Allocator* main_allocator;  // The one that the profile names; null until the hooks are installed.
  std::string_view allocator_name;
  SpanSource span_source;
  BlockSizes sizes;
  bool is_glibc;            // Then malloc and free call no hook.
  bool has_unknown_chunks;  // A later glibc has changed its blocks' headers or their rounding.
  bool is_preloaded, has_sanitizer, is_found;
  bool is_second_copy;  // Another copy of the library comes first, and does the work.
  uint32_t gaps;
};

[[gnu::visibility("hidden")]] extern Real real;

void find_real_functions();

inline const Real& found_real() {
  if (!load_acquire(real.is_found)) [[unlikely]] {
    find_real_functions();
  }
  return real;
}

// Before glibc 2.34 a dlopen may bring libpthread, and takes it away again if it fails. This updates the functions that
// only libpthread has, and returns whether any has changed. The caller holds the loader's lock, or is the only thread.
bool find_late_functions();

// For a function that is about to be patched.
void replace_real(const void* function, void* trampoline);

// Whether the module is this library, or another copy of it.
bool is_heapmon(const link_map* module);

// Whether the library was loaded with the program, ahead of libc, rather than by dlopen.
bool is_preloaded();

}  // namespace heapmon
