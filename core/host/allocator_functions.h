// An allocator has many more ways in than malloc and free, and a block may come through one and leave through another.
// These tables say what each such function does and what its arguments mean, so that one hook can serve them all.
// A name is given without the allocator's prefix: "malloc" stands for je_malloc and mi_malloc too.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace heapmon {

enum class Effect : uint8_t {
  // These make a block.
  allocate,
  allocate_zeroed,
  allocate_aligned,
  operator_new,  // It may run the program's handler, or throw.
  copy_string,   // The result's length is the size.
  copy_wide_string,
  resize,
  resize_or_free,  // It frees the block if it fails.
  extend,          // In place. It returns the room that the block then has.
  // These do not.
  release,
  operator_delete,
  control,  // jemalloc's mallctl, which can discard all of an arena's blocks.
  control_by_numbers,
  destroy_heap,
  own_work,  // It makes no block, but may map memory for the allocator.
};

// `arguments` has a letter for each argument, up to the last one that matters:
//   n  a factor of the size          p  the block                     b  the caller's own buffer, if not null
//   o  where the result is stored    x  where the block is stored, and then the result
//   q  the block, or with an allocator that has an `owner_function`, any pointer
// With `o` or `x` the function returns 0 for success.
struct AllocatorFunction {
  std::string_view name;
  Effect effect;
  std::string_view arguments{};

  [[nodiscard]] constexpr bool makes_block() const { return effect <= Effect::extend; }
};

// Any allocator may have these, with or without its prefix.
inline constexpr auto kStandardFunctions = std::to_array<AllocatorFunction>({
    {"malloc", Effect::allocate, "n"},
    {"free", Effect::release, "p"},
    {"calloc", Effect::allocate_zeroed, "nn"},
    {"realloc", Effect::resize, "pn"},
    {"reallocarray", Effect::resize, "pnn"},
    {"reallocarr", Effect::resize, "xnn"},
    {"reallocf", Effect::resize_or_free, "pn"},
    {"posix_memalign", Effect::allocate_aligned, "o-n"},
    {"aligned_alloc", Effect::allocate_aligned, "-n"},
    {"memalign", Effect::allocate_aligned, "-n"},
    {"valloc", Effect::allocate_aligned, "n"},
    {"pvalloc", Effect::allocate_aligned, "n"},
    {"cfree", Effect::release, "q"},
    {"free_sized", Effect::release, "p"},
    {"free_aligned_sized", Effect::release, "p"},
    {"sdallocx", Effect::release, "p"},
    {"strdup", Effect::copy_string},
    {"strndup", Effect::copy_string},
    {"wcsdup", Effect::copy_wide_string},
    {"realpath", Effect::copy_string, "-b"},
});

// glibc has the standard functions under this prefix too, and so have some of its replacements.
inline constexpr std::string_view kOldPrefix = "__libc_";

// Those that end in `with_usize` are Redis's additions.
inline constexpr auto kJemallocFunctions = std::to_array<AllocatorFunction>({
    {"mallocx", Effect::allocate, "n"},
    {"rallocx", Effect::resize, "pn"},
    {"xallocx", Effect::extend, "pn"},
    {"dallocx", Effect::release, "p"},
    {"mallctl", Effect::control},
    {"mallctlbymib", Effect::control_by_numbers},
    {"malloc_with_usize", Effect::allocate, "n"},
    {"calloc_with_usize", Effect::allocate_zeroed, "nn"},
    {"realloc_with_usize", Effect::resize, "pn"},
    {"free_with_usize", Effect::release, "p"},
});

inline constexpr auto kTcmallocFunctions = std::to_array<AllocatorFunction>({
    {"malloc_skip_new_handler", Effect::allocate, "n"},
    {"new", Effect::operator_new, "n"},
    {"newarray", Effect::operator_new, "n"},
    {"new_nothrow", Effect::operator_new, "n"},
    {"newarray_nothrow", Effect::operator_new, "n"},
    {"new_aligned", Effect::operator_new, "n-"},
    {"newarray_aligned", Effect::operator_new, "n-"},
    {"new_aligned_nothrow", Effect::operator_new, "n-"},
    {"newarray_aligned_nothrow", Effect::operator_new, "n-"},
    {"delete", Effect::operator_delete, "p"},
    {"deletearray", Effect::operator_delete, "p"},
    {"delete_nothrow", Effect::operator_delete, "p"},
    {"deletearray_nothrow", Effect::operator_delete, "p"},
    {"delete_sized", Effect::operator_delete, "p"},
    {"deletearray_sized", Effect::operator_delete, "p"},
    {"delete_aligned", Effect::operator_delete, "p-"},
    {"deletearray_aligned", Effect::operator_delete, "p-"},
    {"delete_aligned_nothrow", Effect::operator_delete, "p-"},
    {"deletearray_aligned_nothrow", Effect::operator_delete, "p-"},
    {"delete_sized_aligned", Effect::operator_delete, "p-"},
    {"deletearray_sized_aligned", Effect::operator_delete, "p-"},
});

// Most also come as mi_heap_NAME and mi_theap_NAME, with the heap as a first argument.
inline constexpr auto kMimallocFunctions = std::to_array<AllocatorFunction>({
    {"malloc_small", Effect::allocate, "n"},
    {"umalloc", Effect::allocate, "n"},
    {"umalloc_small", Effect::allocate, "n"},
    {"mallocn", Effect::allocate, "nn"},
    {"zalloc", Effect::allocate_zeroed, "n"},
    {"zalloc_small", Effect::allocate_zeroed, "n"},
    {"ucalloc", Effect::allocate_zeroed, "nn"},
    {"malloc_aligned", Effect::allocate_aligned, "n"},
    {"malloc_aligned_at", Effect::allocate_aligned, "n"},
    {"umalloc_aligned", Effect::allocate_aligned, "n"},
    {"zalloc_aligned", Effect::allocate_aligned, "n"},
    {"zalloc_aligned_at", Effect::allocate_aligned, "n"},
    {"uzalloc_aligned", Effect::allocate_aligned, "n"},
    {"calloc_aligned", Effect::allocate_aligned, "nn"},
    {"calloc_aligned_at", Effect::allocate_aligned, "nn"},
    {"new", Effect::operator_new, "n"},
    {"new_nothrow", Effect::operator_new, "n"},
    {"new_aligned", Effect::operator_new, "n-"},
    {"new_aligned_nothrow", Effect::operator_new, "n-"},
    {"new_n", Effect::operator_new, "nn"},
    {"alloc_new", Effect::operator_new, "n"},
    {"alloc_new_n", Effect::operator_new, "nn"},
    {"mbsdup", Effect::copy_string},
    {"dupenv_s", Effect::copy_string, "o"},
    {"expand", Effect::resize, "pn"},
    {"_expand", Effect::resize, "pn"},
    {"urealloc", Effect::resize, "pn"},
    {"reallocn", Effect::resize, "pnn"},
    {"rezalloc", Effect::resize, "pn"},
    {"recalloc", Effect::resize, "pnn"},
    {"realloc_aligned", Effect::resize, "pn"},
    {"realloc_aligned_at", Effect::resize, "pn"},
    {"rezalloc_aligned", Effect::resize, "pn"},
    {"rezalloc_aligned_at", Effect::resize, "pn"},
    {"recalloc_aligned", Effect::resize, "pnn"},
    {"recalloc_aligned_at", Effect::resize, "pnn"},
    {"aligned_recalloc", Effect::resize, "pnn"},
    {"aligned_offset_recalloc", Effect::resize, "pnn"},
    {"new_realloc", Effect::resize, "pn"},
    {"new_reallocn", Effect::resize, "pnn"},
    {"ufree", Effect::release, "p"},
    {"free_small", Effect::release, "p"},
    {"free_size", Effect::release, "p"},
    {"free_aligned", Effect::release, "p"},
    {"free_size_aligned", Effect::release, "p"},
    {"heap_destroy", Effect::destroy_heap},
    {"heap_new", Effect::own_work},
    {"process_init", Effect::own_work},
    {"reserve_os_memory", Effect::own_work},
    {"reserve_os_memory_ex", Effect::own_work},
});

inline constexpr auto kTbbFunctions = std::to_array<AllocatorFunction>({
    {"aligned_malloc", Effect::allocate_aligned, "n"},
    {"aligned_realloc", Effect::resize, "pn"},
    {"aligned_free", Effect::release, "p"},
});

}  // namespace heapmon
