// The C allocation functions.
#include <cerrno>

#include "preload/bind/allocator_list.h"
#include "preload/hooks/intercept.h"

namespace heapmon {
namespace {

using format::Call;

constexpr Manner kAligned{Call::aligned};
constexpr Manner kPageAligned{.call = Call::aligned, .has_span = false};

[[gnu::always_inline]] inline void* reallocate(void* old, size_t size) {
  if (old == nullptr) {
    return allocate<Manner{Call::realloc}>(size, [](size_t bytes) { return real.realloc(nullptr, bytes); });
  }
  return resize(old, size, [old, size] {
    void* block = real.realloc(old, size);
    return Resized{block, block != nullptr || size == 0};
  });
}

// The block may be glibc's among another allocator's, which must never be asked about it.
void* in_whole_pages(void* (*function)(size_t), size_t size) {
  void* block = function(size);
  const Entry* entry = block != nullptr ? entry_at(reinterpret_cast<void*>(function)) : nullptr;
  if (entry != nullptr) entry->allocator->regions.add(block);
  return block;
}

// libc's sized frees are free by another name, so they must reach a `free` that comes before ours.
[[gnu::always_inline]] inline void free_with_size(void* block) {
  if (found_real().earlier_free != nullptr) return real.earlier_free(block);
  release<Call::free>(block, [](void* it) { real.free(it); });
}

}  // namespace

HEAPMON_EXPORT void* malloc(size_t size) noexcept {
  return allocate<Manner{.call = Call::malloc, .is_leaf = true}>(size, [](size_t bytes) { return real.malloc(bytes); });
}

HEAPMON_EXPORT void free(void* block) noexcept {
  release<Call::free>(block, [](void* it) { real.free(it); });
}

HEAPMON_EXPORT void* calloc(size_t count, size_t size) noexcept {
  if (size == kLoadersVersionBytes && is_in_loader(this_caller().pc())) note_new_modules();
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) return found_real().calloc(count, size);
  return allocate<Manner{.call = Call::calloc, .is_zeroed = true}>(
      bytes, [count, size](size_t) { return real.calloc(count, size); });
}

HEAPMON_EXPORT void* realloc(void* old, size_t size) noexcept { return reallocate(old, size); }

HEAPMON_EXPORT void* reallocarray(void* old, size_t count, size_t size) noexcept {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    errno = ENOMEM;
    return nullptr;
  }
  return found_real().earlier_realloc != nullptr ? real.earlier_realloc(old, bytes) : reallocate(old, bytes);
}

HEAPMON_EXPORT void free_sized(void* block, size_t /*size*/) noexcept { free_with_size(block); }

HEAPMON_EXPORT void free_aligned_sized(void* block, size_t /*alignment*/, size_t /*size*/) noexcept {
  free_with_size(block);
}

HEAPMON_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  int error = 0;
  allocate<kAligned>(size, [&](size_t bytes) {
    error = real.posix_memalign(result, alignment, bytes);
    return error == 0 ? *result : nullptr;
  });
  return error;
}

HEAPMON_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate<kAligned>(size, [alignment](size_t bytes) { return real.aligned_alloc(alignment, bytes); });
}

HEAPMON_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return allocate<kAligned>(size, [alignment](size_t bytes) { return real.memalign(alignment, bytes); });
}

HEAPMON_EXPORT void* valloc(size_t size) noexcept {
  return allocate<kPageAligned>(size, [](size_t bytes) { return in_whole_pages(real.valloc, bytes); });
}

HEAPMON_EXPORT void* pvalloc(size_t size) noexcept {
  return allocate<kPageAligned>(size, [](size_t bytes) { return in_whole_pages(real.pvalloc, bytes); });
}

}  // namespace heapmon
