#include "preload/runtime/descendants.h"

#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

#include "core/os/system.h"
#include "preload/runtime/launch.h"

namespace heapmon {
namespace {

bool is_session_entry(std::string_view entry) {
  return entry.starts_with(kSessionVariable) && entry.data()[kSessionVariable.size()] == '=';
}

bool is_relative_preload(std::string_view entry) {
  return !entry.empty() && entry == launch.relative_preload_entry.view();
}

}  // namespace

size_t room_for_descendant(char* const* environment) {
  if (environment == nullptr || launch.session_entry.size() == 0) return 0;
  bool has_preload = false;
  bool has_session = false;
  bool has_relative_preload = false;
  size_t count = 0;
  for (; environment[count] != nullptr; ++count) {
    const std::string_view entry = environment[count];
    has_preload |=
        entry.starts_with("LD_PRELOAD=") && entry.find(base_name(launch.library_path.view())) != std::string_view::npos;
    has_session |= is_session_entry(entry);
    has_relative_preload |= is_relative_preload(entry);
  }
  return has_preload && (!has_session || has_relative_preload) ? count + 2 : 0;
}

char** copy_for_descendant(char* const* environment, char** room) {
  char** next = room;
  bool has_session = false;
  for (; *environment != nullptr; ++environment) {
    has_session |= is_session_entry(*environment);
    *next++ =
        is_relative_preload(*environment) ? const_cast<char*>(launch.absolute_preload_entry.c_str()) : *environment;
  }
  if (!has_session) *next++ = const_cast<char*>(launch.session_entry.c_str());
  *next = nullptr;
  return room;
}

void prepare_own_environment() {
  const size_t room = room_for_descendant(environ);
  if (room == 0) return;
  // Not setenv, which frees the old list under a thread that may be reading it.
  const long copy =
      system_call(SYS_mmap, nullptr, room * sizeof(char*), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy >= 0) store_release(environ, copy_for_descendant(environ, reinterpret_cast<char**>(copy)));
}

}  // namespace heapmon
