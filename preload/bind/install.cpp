#include "preload/bind/install.h"

#include "preload/bind/jemalloc_hooks.h"
#include "preload/bind/real.h"
#include "preload/bind/redirect.h"

namespace heapmon {
namespace {

bool is_found_before_ours(void* function) {
  const link_map* definer = LoadedObject::containing(function);
  const link_map* map = LoadedObject::first()->l_next;
  while (map != definer && map != real.own_module) map = map->l_next;
  return definer != nullptr && map == definer;
}

}  // namespace

bool redirect_to_hooks(bool is_on) {
  static std::array<Redirection, kHookCount> list;
  size_t count = 0;
  const auto add = [&](std::string_view name, void* function, void* hook) {
    if (function != nullptr) list[count++] = {name, is_on ? function : hook, is_on ? hook : function};
  };
  const auto add_exported = [&](std::string_view name, void* function) {
    if (is_found_before_ours(function)) add(name, function, LoadedObject(real.own_module).address_of(name));
  };
#define HEAPMON_ADD(result, name, parameters) add_exported(#name, reinterpret_cast<void*>(real.name));
  HEAPMON_ALLOCATOR_HOOKS(HEAPMON_ADD)
  HEAPMON_PROCESS_HOOKS(HEAPMON_ADD)
#undef HEAPMON_ADD
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    if (real.is_operator_plain[form]) add_exported(kOperatorNames[form], real.operators[form]);
  }
#define HEAPMON_ADD(result, name, parameters) \
  add(#name, reinterpret_cast<void*>(real.name), reinterpret_cast<void*>(&jemalloc_hooks::name));
  HEAPMON_JEMALLOC_HOOKS(HEAPMON_ADD)
#undef HEAPMON_ADD
  return count == 0 || redirect({list.data(), count});
}

}  // namespace heapmon
