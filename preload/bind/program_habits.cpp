#include "preload/bind/program_habits.h"

#include <algorithm>
#include <string_view>

#include "core/host/allocator_functions.h"
#include "core/host/loaded_modules.h"
#include "preload/bind/real.h"

namespace heapmon {
namespace {

// Lists of names, each between spaces. Unlike an array of strings, they need no relocations.
constexpr std::string_view kServing = " accept accept4 listen ";
constexpr std::string_view kSharing = " vfork __vfork clone ";
constexpr std::string_view kLookingUp = " dlopen dlmopen dlsym dlvsym cfree ";
constexpr std::string_view kConfining =
    " setuid seteuid setreuid setresuid setfsuid chroot pivot_root setrlimit setrlimit64 prlimit prlimit64 ";
constexpr std::string_view kWaiting =
    " sleep usleep nanosleep clock_nanosleep pause sigwait sigwaitinfo sigtimedwait sigsuspend poll ppoll __poll_chk"
    " select pselect epoll_wait epoll_pwait recv recvfrom recvmsg sem_wait msgrcv mq_receive ";
constexpr std::string_view kRunning = " execve execv execvp execl execlp ";

bool is_among(std::string_view names, std::string_view name) {
  for (size_t at = 1, end = 0; at < names.size(); at = end + 1) {
    for (end = at; names[end] != ' ';) ++end;
    if (end - at == name.size() && std::string_view(names.data() + at, end - at) == name) return true;
  }
  return false;
}

bool is_allocators_old_name(std::string_view name) {
  if (!name.starts_with(kOldPrefix)) return false;
  name.remove_prefix(kOldPrefix.size());
  return std::ranges::count(kStandardFunctions, name, &AllocatorFunction::name) != 0;
}

void add_import(std::string_view name, bool is_programs, ProgramHabits& habits) {
  habits.serves |= is_among(kServing, name);
  habits.shares_memory |= is_among(kSharing, name);
  habits.looks_up_symbols |= is_among(kLookingUp, name) || is_allocators_old_name(name);
  if (!is_programs) return;
  habits.confines_itself |= is_among(kConfining, name);
  habits.waits |= is_among(kWaiting, name);
  habits.runs_programs |= is_among(kRunning, name);
}

}  // namespace

const ProgramHabits& program_habits() {
  static ProgramHabits habits;
  static bool is_known;
  if (exchange(is_known, true)) return habits;
  for (const link_map* map = LoadedObject::first(); map != nullptr; map = map->l_next) {
    if (map == real.own_module || inspect::is_libc(map)) continue;
    LoadedObject(map).for_each_import([&](const char* name, void** /*word*/) {
      const bool is_mangled = name[0] == '_' && name[1] == 'Z';
      if (!is_mangled) add_import(name, map == LoadedObject::first(), habits);
    });
  }
  return habits;
}

}  // namespace heapmon
