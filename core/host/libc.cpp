#include "core/host/libc.h"

#include <string_view>

#include "core/host/loaded_object.h"
#include "core/host/module_lookup.h"
#include "core/os/single_threaded.h"
#include "core/os/system.h"

namespace heapmon {

Libc libc;

namespace {

using namespace std::string_view_literals;

const link_map* libc_module;

// A library that dlopen is still loading cannot be called yet.
template <class Function>
bool find(Function*& function, std::string_view name) {
  const link_map* definer = find_definer(LoadedObject::first(), name);
  if (definer == nullptr || !is_relocated(definer)) return false;
  store_release(function, reinterpret_cast<Function*>(LoadedObject(definer).address_of(name)));
  return true;
}

template <class T>
T* in_libc(std::string_view name) {
  return reinterpret_cast<T*>(libc_module != nullptr ? LoadedObject(libc_module).address_of(name) : nullptr);
}

unsigned read_version() {
  auto* const get = in_libc<const char*()>("gnu_get_libc_version"sv);
  if (get == nullptr) return 0;
  std::string_view text = get();
  return take_number(text, 10) == 2 ? static_cast<unsigned>(take_number(text, 10)) : UINT32_MAX;
}

bool find_loader_functions() {
  return libc.dlopen != nullptr ||
         (find(libc.dlsym, "dlsym"sv) && find(libc.dlerror, "dlerror"sv) && find(libc.dlopen, "dlopen"sv));
}

// By the dlopen that libc kept for itself while the public one was in libdl.
bool load_part(const char* name) {
  auto* const open = in_libc<void*(const char*, int)>("__libc_dlopen_mode"sv);
  return open != nullptr && open(name, RTLD_NOW | RTLD_NODELETE) != nullptr;
}

}  // namespace

void find_libc() {
  store_relaxed(single_threaded_variable,
                static_cast<const char*>(find_definition(LoadedObject::first(), "__libc_single_threaded"sv)));
  libc_module = find_definer(LoadedObject::first(), "gnu_get_libc_version"sv);
  libc.version = read_version();
  void* find_object = find_definition(LoadedObject::first(), "_dl_find_object"sv);
  libc.is_usable =
      libc.version != 0 &&
      prepare_module_lookup(
          find_object, find_object == nullptr ? find_definition(LoadedObject::first(), "_rtld_global"sv) : nullptr);
}

bool find_thread_functions() {
  // The last to be found stands for all.
  return load_acquire(libc.pthread_key_create) != nullptr ||
         (find(libc.pthread_setspecific, "pthread_setspecific"sv) &&
          find(libc.pthread_attr_setstacksize, "pthread_attr_setstacksize"sv) &&
          find(libc.pthread_getcpuclockid, "pthread_getcpuclockid"sv) &&
          find(libc.pthread_detach, "pthread_detach"sv) && find(libc.pthread_join, "pthread_join"sv) &&
          find(libc.pthread_key_create, "pthread_key_create"sv));
}

bool load_thread_functions() {
  return find_thread_functions() || (load_part("libpthread.so.0") && find_thread_functions());
}

bool load_loader_functions() { return find_loader_functions() || (load_part("libdl.so.2") && find_loader_functions()); }

const char* error_text(int error) {
  if (auto* const describe = in_libc<const char*(int)>("strerrordesc_np"sv)) return describe(error);
  const auto* texts = in_libc<const char* const>("_sys_errlist"sv);
  const auto* count = in_libc<const int>("_sys_nerr"sv);
  return texts != nullptr && count != nullptr && error >= 0 && error < *count ? texts[error] : nullptr;
}

}  // namespace heapmon
