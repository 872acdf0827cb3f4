#include "preload/bind/allocator_list.h"

#include <algorithm>
#include <cerrno>

namespace heapmon {

AllocatorList allocator_list;

namespace {

// The first unused place, which is counted from now on. Null if there is none.
template <class Item, size_t kCapacity, class Member>
Item* take_place(std::array<Item, kCapacity>& items, size_t& count, Member Item::*member) {
  const auto place = std::ranges::find(items, nullptr, member);
  if (place == items.end()) return nullptr;
  store_release(count, std::max(count, static_cast<size_t>(place - items.begin()) + 1));
  return &*place;
}

}  // namespace

void* Entry::hook() const { return thunk(thunk_kind, static_cast<size_t>(this - allocator_list.entries.data())); }

int Allocator::mallctl(const char* name, void* old_value, size_t old_size, void* new_value, size_t new_size) const {
  using Mallctl = int(const char*, void*, size_t*, void*, size_t);
  if (control == nullptr) return ENOENT;
  return reinterpret_cast<Mallctl*>(control->real)(name, old_value, old_value != nullptr ? &old_size : nullptr,
                                                   new_value, new_size);
}

Allocator* add_allocator(const link_map* module) {
  Allocator* allocator = take_place(allocator_list.allocators, allocator_list.allocator_count, &Allocator::module);
  if (allocator == nullptr) return nullptr;
  allocator->module = module;
  allocator->extent = LoadedObject(module).extent();
  return allocator;
}

Entry* add_entry(Allocator& allocator) {
  Entry* entry = take_place(allocator_list.entries, allocator_list.entry_count, &Entry::allocator);
  if (entry != nullptr) entry->allocator = &allocator;
  return entry;
}

void forget(Allocator& allocator) {
  for (Entry& entry : used_entries()) {
    if (entry.allocator == &allocator) entry = {};
  }
  __builtin_memset(&allocator, 0, sizeof allocator);
}

Entry* entry_at(const void* function) {
  const auto entries = used_entries();
  const auto found = std::ranges::find_if(entries, [function](const Entry& entry) {
    return entry.site.function.start == reinterpret_cast<uintptr_t>(function) || entry.real == function;
  });
  return function != nullptr && found != entries.end() ? &*found : nullptr;
}

const Allocator* allocator_with_code_at(uintptr_t address) {
  for (const Allocator& allocator : used_allocators()) {
    if (allocator.is_counted && !allocator.is_glibc() && allocator.extent.contains(address)) return &allocator;
  }
  return nullptr;
}

}  // namespace heapmon
