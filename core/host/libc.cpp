#include "core/host/libc.h"

#include <unistd.h>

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

// An old loader that is run as a program overwrites the count at __libc_stack_end, and moves the arguments.
char** find_first_arguments() {
  if (void* variable = find_definition(LoadedObject::first(), "_dl_argv"sv)) return *static_cast<char***>(variable);
  if (&__libc_stack_end != nullptr) return static_cast<char**>(__libc_stack_end) + 1;
  // musl has set `environ` by now. Before it lie a null, the arguments and their count.
  char** start = environ - 1;
  while (reinterpret_cast<intptr_t>(start[-1]) != environ - 1 - start) --start;
  return start;
}

// libthread_db reads these, each of which is the size in bits, the count and the offset of a field.
uint32_t offset_in_descriptor(std::string_view name) {
  const auto* field = in_libc<const uint32_t>(name);
  return field != nullptr && field[0] == 32 && field[1] == 1 ? field[2] : 0;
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
  libc.thread_flags_offset = offset_in_descriptor("_thread_db_pthread_cancelhandling"sv);
  first_arguments = find_first_arguments();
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
