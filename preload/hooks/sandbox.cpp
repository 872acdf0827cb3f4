// Calls with which a program shuts itself in, and that heapmon must make way for.
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdarg>

#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "core/os/single_threaded.h"
#include "preload/bind/real.h"
#include "preload/hooks/early_calls.h"
#include "preload/hooks/memory_lock.h"
#include "preload/hooks/threads.h"
#include "preload/runtime/attach.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/session.h"
#include "preload/runtime/this_thread.h"
#include "preload/runtime/unprofiled.h"
#include "preload/runtime/watcher.h"

namespace heapmon {
namespace {

using Arguments = std::array<long, 6>;

// The kernel refuses some namespaces to a process with a second thread.
template <class Call>
long enter_namespaces(long kinds, Call call) {
  record_early_events();
  if (!is_own_recording()) return call();
  const bool had_reader = stop_reader();
  const long result = call();
  if (result == 0 && (kinds == 0 || (kinds & CLONE_NEWPID) != 0))
    session->has_new_pid_namespace = has_new_pid_namespace();
  if (session->is_attached) {
    start_reader();
    // Nobody would be left to detach.
    if (!load_acquire(session->reader.is_running)) detach_now();
    return result;
  }
  // A program that is alone may be about to enter another.
  if (had_reader && (launch.settings.interval_ms != 0 || load_acquire(session->reader.program_threads) > 1))
    start_reader();
  return result;
}

// Empty for the strict mode, and for a filter that the kernel will refuse.
std::span<const sock_filter> steps_of(const sock_fprog* program) {
  const auto can_read = [](const void* place) { return is_readable(reinterpret_cast<uintptr_t>(place)); };
  if (!can_read(program) || !can_read(program->filter) || !can_read(program->filter + program->len - 1)) return {};
  return {program->filter, program->len};
}

void stop_using_files() {
  retire_reader();
  const OwnWork own_work;
  const Locked reporting(session->report_lock);
  Tables& tables = session->tracker.tables;
  tables.profile.stop_using_path();
  tables.modules.stop_using_paths();
  if (!tables.profile.is_on_disk()) return;
  shielded([] { give_up_intervals("it is installing a seccomp filter"); });
  if (is_started_by_run(launch.session, launch.first_pid)) return;
  if (shielded(is_still_watched)) {
    return say(LogLevel::warn,
               {launch.program.view(), " is installing a seccomp filter, so what it forks is not profiled"});
  }
  say(LogLevel::warn, {launch.program.view(),
                       " is installing a seccomp filter, so it cannot write its own report, nor profile what it forks;"
                       " run: heapmon report ",
                       tables.profile.path().view()});
}

// A filter may kill the process for any system call that the program itself would not make.
void before_seccomp(std::span<const sock_filter> filter) {
  if (session == nullptr) return;
  record_early_events();
  // The hooks could not be taken out afterwards.
  if (session->is_attached) return detach_now();
  if (launch.is_sandboxed) {
    if (is_own_recording() && !allows_recording(filter)) close_recording(format::Ending::closed);
    return obey_filter(filter);
  }
  if (is_own_recording() && allows_recording(filter)) {
    stop_using_files();
  } else if (is_own_recording()) {
    say(LogLevel::warn, {launch.program.view(),
                         " is installing a seccomp filter that would kill it for recording, so its profile ends here"});
    retire_reader();
    close_recording(format::Ending::closed);
  }
  note_confinement();
  // A vfork child's filter is not its parent's.
  if (session->pid != 0 && session->pid != own_pid()) return;
  launch.is_sandboxed = true;
  if (session->state() == Session::State::unstarted) session->set_state(Session::State::off);
  obey_filter(filter);
}

// These privileges belong to each thread, and a new thread has its creator's. So the reader is started afresh, to have
// no more than the program's first thread. It does not follow the others, which may drop what the first still needs:
// libc's setuid aborts unless it succeeds in every thread.
template <class Call>
long change_privileges(Call call) {
  record_early_events();
  if (!is_own_recording() || !load_relaxed(session->reader.is_running)) return call();
  const bool is_leading =
      own_tid() == session->pid || (!session->is_attached && load_acquire(session->reader.program_threads) == 1);
  const bool had_reader = is_leading && stop_reader();
  const long result = call();
  if (had_reader) start_reader();
  if (session->is_attached && !load_acquire(session->reader.is_running)) detach_now();
  return result;
}

bool changes_privileges(long number, const Arguments& arguments) {
  const long option = arguments[0];
  if (number != SYS_prctl) return number != SYS_seccomp;
  return option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS || option == PR_SET_NO_NEW_PRIVS ||
         option == PR_SET_KEEPCAPS || (option == PR_CAP_AMBIENT && arguments[1] != PR_CAP_AMBIENT_IS_SET);
}

bool installs_filter(long number, const Arguments& arguments) {
  if (number == SYS_prctl) {
    return arguments[0] == PR_SET_SECCOMP && (arguments[1] == SECCOMP_MODE_STRICT || arguments[2] != 0);
  }
  // Libraries probe for support with arguments that are bound to be refused.
  return (arguments[0] == SECCOMP_SET_MODE_STRICT && arguments[1] == 0) ||
         (arguments[0] == SECCOMP_SET_MODE_FILTER && arguments[2] != 0);
}

template <class Call>
long control_process(long number, const Arguments& arguments, Call call) {
  if (changes_privileges(number, arguments)) return change_privileges(call);
  if (installs_filter(number, arguments)) {
    const bool is_strict = number == SYS_prctl && arguments[1] == SECCOMP_MODE_STRICT;
    before_seccomp(steps_of(is_strict ? nullptr : reinterpret_cast<const sock_fprog*>(arguments[2])));
  }
  const long result = call();
  if (result == 0 && number == SYS_prctl && arguments[0] == PR_SET_NAME && is_recording_started()) {
    ThreadName name{};
    system_call(SYS_prctl, PR_GET_NAME, name.data());
    note_thread_name(own_thread(), name.data());
  }
  return result;
}

bool needs_way_made(long number, long first, long second) {
  switch (number) {
    case SYS_clone:
      return (first & (CLONE_VM | CLONE_FILES | CLONE_SETTLS)) == 0 && second == 0;  // A fork by another name.
    case kOldFork:
    case SYS_execve:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_mlockall:
    case SYS_prctl:
    case SYS_seccomp:
    case SYS_setns:
    case SYS_unshare:
    case SYS_capset:
    case SYS_landlock_restrict_self:
    case SYS_setgid:
    case SYS_setgroups:
    case SYS_setregid:
    case SYS_setresgid:
    case SYS_setresuid:
    case SYS_setreuid:
    case SYS_setuid:
      return true;
    default:
      return false;
  }
}

[[gnu::noinline]] long make_way_for(long number, const Arguments& arguments) {
  const auto call = [&] {
    return real.syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  };
  if (number == SYS_unshare) return enter_namespaces(static_cast<int>(arguments[0]), call);
  if (number == SYS_setns) return enter_namespaces(static_cast<int>(arguments[1]), call);
  if (number == SYS_mlockall) return lock_programs_memory(static_cast<int>(arguments[0]));
  if (number == kOldFork || number == SYS_clone) {
    prepare_early_log_for_fork();
    return fork_with_handlers(call);
  }
  if (number == SYS_execve) {
    return execve(reinterpret_cast<char*>(arguments[0]), reinterpret_cast<char**>(arguments[1]),
                  reinterpret_cast<char**>(arguments[2]));
  }
  if (number != SYS_exit_group && number != SYS_exit) return control_process(number, arguments, call);
  number == SYS_exit ? end_thread_abruptly() : end_process(static_cast<int>(arguments[0]));
  return call();
}

}  // namespace

HEAPMON_EXPORT int unshare(int kinds) noexcept {
  return static_cast<int>(enter_namespaces(kinds, [&] { return found_real().unshare(kinds); }));
}

HEAPMON_EXPORT int setns(int descriptor, int kinds) noexcept {
  return static_cast<int>(enter_namespaces(kinds, [&] { return found_real().setns(descriptor, kinds); }));
}

HEAPMON_EXPORT int capset(void* header, const void* sets) noexcept {
  return static_cast<int>(change_privileges([&] { return found_real().capset(header, sets); }));
}

HEAPMON_EXPORT int prctl(int option, ...) noexcept {
  va_list list;
  va_start(list, option);
  const Arguments arguments{option, va_arg(list, long), va_arg(list, long), va_arg(list, long), va_arg(list, long)};
  va_end(list);
  return static_cast<int>(control_process(SYS_prctl, arguments, [&] {
    return found_real().prctl(option, arguments[1], arguments[2], arguments[3], arguments[4]);
  }));
}

// Declared with fixed parameters, which are passed as variable ones are, so that it can end in a jump.
HEAPMON_EXPORT long syscall_hook(long number, long a, long b, long c, long d, long e, long f) asm("syscall");
long syscall_hook(long number, long a, long b, long c, long d, long e, long f) {
  found_real();
  if (needs_way_made(number, a, b)) [[unlikely]] {
    return make_way_for(number, {a, b, c, d, e, f});
  }
  if (!kHasLinkRegister || number == SYS_clone || number == SYS_clone3 || number == SYS_rt_sigreturn)
    return real.syscall(number, a, b, c, d, e, f);
  // libc's function leaves its return address in a register, which /proc does not show. This frame puts the caller's on
  // the stack, for heapmon_take_threads(). The calls above may come back on another stack.
  const long result = real.syscall(number, a, b, c, d, e, f);
  keep_order();
  return result;
}

}  // namespace heapmon
