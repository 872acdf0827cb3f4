// The 20 forms of operator new and operator delete.
//
// A form that is known to be malloc or free by another name is done here, so that the size is the one asked for. When
// that fails the real form takes over.
#include <algorithm>
#include <new>

#include "preload/hooks/intercept.h"

namespace heapmon {
namespace {

constexpr size_t form_named(std::string_view name) {
  return static_cast<size_t>(std::find(kOperatorNames.begin(), kOperatorNames.end(), name) - kOperatorNames.begin());
}

// The library could not hide its forms from a C++ runtime that was loaded later.
void* find_late(size_t form) { return find_definition(real.own_module->l_next, kOperatorNames[form]); }

template <class Result, class... Arguments>
[[gnu::always_inline]] inline Result call_real(size_t form, Arguments... arguments) {
  void* function = real.operators[form] != nullptr ? real.operators[form] : find_late(form);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

void* allocate_aligned(size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  return real.posix_memalign(&block, std::max(static_cast<size_t>(alignment), sizeof block), size) == 0 ? block
                                                                                                        : nullptr;
}

template <class... Rest>
[[gnu::noinline]] void* retry(size_t form, Caller caller, size_t size, Rest... rest) {
  return retry_new(size, caller, real.sizes, [=] { return call_real<void*>(form, size, rest...); });
}

template <size_t kForm, bool kIsLeaf, class Call, class... Rest>
[[gnu::always_inline]] inline void* new_block(Call call, size_t size, Rest... rest) {
  static_assert(kForm < kOperatorNames.size());
  if (!real.is_operator_plain[kForm]) [[unlikely]] {
    if (!found_real().is_operator_plain[kForm]) return call_real<void*>(kForm, size, rest...);
  }
  void* block = allocate<Manner{.call = format::Call::operator_new, .is_leaf = kIsLeaf}>(size, call);
  return block != nullptr ? block : retry(kForm, this_caller(), size, rest...);
}

template <size_t kForm, class... Rest>
[[gnu::always_inline]] inline void* new_plain(size_t size, Rest... rest) {
  return new_block<kForm, true>([](size_t bytes) { return real.malloc(bytes); }, size, rest...);
}

template <size_t kForm, class... Rest>
[[gnu::always_inline]] inline void* new_aligned(size_t size, std::align_val_t alignment, Rest... rest) {
  return new_block<kForm, false>([alignment](size_t bytes) { return allocate_aligned(bytes, alignment); }, size,
                                 alignment, rest...);
}

constexpr auto kRealFree = [](void* block) { real.free(block); };

// Out of line, so that the usual way needs no frame.
template <size_t kForm, class... Rest>
[[gnu::noinline]] void delete_unusually(void* block, Rest... rest) {
  if (!found_real().is_operator_plain[kForm]) return call_real<void>(kForm, block, rest...);
  release<format::Call::operator_delete>(block, kRealFree);
}

template <size_t kForm, class... Rest>
[[gnu::always_inline]] inline void delete_block(void* block, Rest... rest) {
  static_assert(kForm < kOperatorNames.size());
  if (!real.is_operator_plain[kForm]) [[unlikely]] {
    return delete_unusually<kForm>(block, rest...);
  }
  release<format::Call::operator_delete>(block, kRealFree);
}

}  // namespace
}  // namespace heapmon

using heapmon::delete_block;
using heapmon::form_named;
using heapmon::new_aligned;
using heapmon::new_plain;
using std::align_val_t;
using std::nothrow_t;

void* operator new(size_t size) { return new_plain<form_named("_Znwm")>(size); }
void* operator new[](size_t size) { return new_plain<form_named("_Znam")>(size); }
void* operator new(size_t size, const nothrow_t& tag) noexcept {
  return new_plain<form_named("_ZnwmRKSt9nothrow_t")>(size, &tag);
}
void* operator new[](size_t size, const nothrow_t& tag) noexcept {
  return new_plain<form_named("_ZnamRKSt9nothrow_t")>(size, &tag);
}
void* operator new(size_t size, align_val_t alignment) {
  return new_aligned<form_named("_ZnwmSt11align_val_t")>(size, alignment);
}
void* operator new[](size_t size, align_val_t alignment) {
  return new_aligned<form_named("_ZnamSt11align_val_t")>(size, alignment);
}
void* operator new(size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return new_aligned<form_named("_ZnwmSt11align_val_tRKSt9nothrow_t")>(size, alignment, &tag);
}
void* operator new[](size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return new_aligned<form_named("_ZnamSt11align_val_tRKSt9nothrow_t")>(size, alignment, &tag);
}

void operator delete(void* block) noexcept { delete_block<form_named("_ZdlPv")>(block); }
void operator delete[](void* block) noexcept { delete_block<form_named("_ZdaPv")>(block); }
void operator delete(void* block, size_t size) noexcept { delete_block<form_named("_ZdlPvm")>(block, size); }
void operator delete[](void* block, size_t size) noexcept { delete_block<form_named("_ZdaPvm")>(block, size); }
void operator delete(void* block, const nothrow_t& tag) noexcept {
  delete_block<form_named("_ZdlPvRKSt9nothrow_t")>(block, &tag);
}
void operator delete[](void* block, const nothrow_t& tag) noexcept {
  delete_block<form_named("_ZdaPvRKSt9nothrow_t")>(block, &tag);
}
void operator delete(void* block, align_val_t alignment) noexcept {
  delete_block<form_named("_ZdlPvSt11align_val_t")>(block, alignment);
}
void operator delete[](void* block, align_val_t alignment) noexcept {
  delete_block<form_named("_ZdaPvSt11align_val_t")>(block, alignment);
}
void operator delete(void* block, size_t size, align_val_t alignment) noexcept {
  delete_block<form_named("_ZdlPvmSt11align_val_t")>(block, size, alignment);
}
void operator delete[](void* block, size_t size, align_val_t alignment) noexcept {
  delete_block<form_named("_ZdaPvmSt11align_val_t")>(block, size, alignment);
}
void operator delete(void* block, align_val_t alignment, const nothrow_t& tag) noexcept {
  delete_block<form_named("_ZdlPvSt11align_val_tRKSt9nothrow_t")>(block, alignment, &tag);
}
void operator delete[](void* block, align_val_t alignment, const nothrow_t& tag) noexcept {
  delete_block<form_named("_ZdaPvSt11align_val_tRKSt9nothrow_t")>(block, alignment, &tag);
}
