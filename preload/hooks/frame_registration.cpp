// __register_frame and its kin, with which a code generator gives the C++ runtime the unwind data for its code.
//
// They are not in hook_list.h, because the runtime that defines them may come and go with a plugin. So an attached
// library does not stand in for them, and reads the generated code's instructions instead.
#include <link.h>

#include "core/unwind/registered_frames.h"
#include "preload/bind/real.h"
#include "preload/hooks/intercept.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;
using Form = RegisteredFrames::Form;

// The module that the call would have reached. Plugins may each bring their own runtime: GCC's, or LLVM's libunwind.
const link_map* runtime_for(std::string_view name, const void* caller) {
  const link_map* first = found_real().unwinding_runtime;
  if (first != nullptr && LoadedObject(first).symbol(name) != nullptr) return first;
  struct Search {
    std::string_view name;
    const link_map *caller, *found;
  } search{name, LoadedObject::containing(caller), nullptr};
  // No module is unloaded during the callback.
  const auto look = [](dl_phdr_info*, size_t, void* context) {
    auto& [wanted, from, found] = *static_cast<Search*>(context);
    for (const link_map* map = real.own_module; (map = find_definer(map->l_next, wanted)) != nullptr;) {
      if (is_heapmon(map)) continue;
      const bool is_callers = from != nullptr && (map == from || LoadedObject(from).needs(base_name(map->l_name)));
      if (found == nullptr || is_callers) found = map;
      if (is_callers) break;
    }
    return 1;
  };
  dl_iterate_phdr(look, &search);
  return search.found;
}

void forget_rules(AddressRange code) {
  if (code.start == code.end || !is_recording_started()) return;
  if (const Recording recording{}) recording->tracker().note_changed_code(code);
}

// Old start-up code calls these functions only if they exist, so there may be no runtime to pass the call on to.
template <class Result, class... Arguments>
Result call_runtime(const link_map* runtime, std::string_view name, Arguments... arguments) {
  if (runtime == nullptr) return Result();
  return reinterpret_cast<Result (*)(Arguments...)>(LoadedObject(runtime).address_of(name))(arguments...);
}

template <class... Rest>
[[gnu::always_inline]] inline void add_frames(std::string_view name, Form form, const void* data, Rest... rest) {
  const link_map* runtime = runtime_for(name, __builtin_return_address(0));
  if (runtime != nullptr && LoadedObject(runtime).symbol("__register_frame_table"sv) == nullptr)
    form = Form::description;
  if (data != nullptr)
    forget_rules(shielded([&] { return registered_frames.add(reinterpret_cast<uintptr_t>(data), form, runtime); }));
  call_runtime<void>(runtime, name, data, rest...);
}

template <class Result>
[[gnu::always_inline]] inline Result remove_frames(std::string_view name, const void* data) {
  const link_map* runtime = runtime_for(name, __builtin_return_address(0));
  if (const auto removed = shielded([&] { return registered_frames.remove(reinterpret_cast<uintptr_t>(data)); })) {
    forget_rules(removed->code);
    // libgcc aborts for data that it was never given.
    if (removed->receiver == nullptr) runtime = nullptr;
  }
  return call_runtime<Result>(runtime, name, data);
}

}  // namespace

HEAPMON_EXPORT void __register_frame(void* data) { add_frames(__func__, Form::section, data); }
HEAPMON_EXPORT void __register_frame_info(const void* data, void* object) {
  add_frames(__func__, Form::section, data, object);
}
HEAPMON_EXPORT void __register_frame_info_bases(const void* data, void* object, void* text_base, void* data_base) {
  add_frames(__func__, Form::section, data, object, text_base, data_base);
}

HEAPMON_EXPORT void __register_frame_table(void* data) { add_frames(__func__, Form::table, data); }
HEAPMON_EXPORT void __register_frame_info_table(void* data, void* object) {
  add_frames(__func__, Form::table, data, object);
}
HEAPMON_EXPORT void __register_frame_info_table_bases(void* data, void* object, void* text_base, void* data_base) {
  add_frames(__func__, Form::table, data, object, text_base, data_base);
}

HEAPMON_EXPORT void __deregister_frame(void* data) { remove_frames<void>(__func__, data); }
HEAPMON_EXPORT void* __deregister_frame_info(const void* data) { return remove_frames<void*>(__func__, data); }
HEAPMON_EXPORT void* __deregister_frame_info_bases(const void* data) { return remove_frames<void*>(__func__, data); }

}  // namespace heapmon
