#include "core/os/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "core/base/fixed_text.h"
#include "core/os/environment.h"
#include "core/os/page_size.h"
#include "core/os/seccomp_filter.h"
#include "core/os/shield.h"
#include "core/os/signals.h"
#include "core/os/single_threaded.h"
#include "core/os/substitutes.h"

namespace heapmon {
namespace {

enum class Permission : uint8_t { allowed, unknown, refused };

struct Sandbox {
  std::array<Permission, kSystemCalls.size()> permissions;
  // A vfork child shares this memory, but not its filters. 0 after a fork.
  uint32_t pid;
  uint32_t filters;
  unsigned glibc_version;
  // False once a filter may forbid opening /proc, and for an attach, whose hooks leave before a filter comes.
  bool is_watching;
  bool may_fork;
  uint64_t last_look;  // The shield that it was in.
  // See KnownFilters.
  enum class Scope : uint8_t { none, before_look, after_look } scope;
  Privileges privileges;
} sandbox;

// Whether this version of glibc has made the call as it started the program.
bool has_loader_made(const ListedCall& call) {
  const unsigned version = sandbox.glibc_version;
  const bool uses_newfstatat = version >= 33 && version <= 38;
  switch (call.number) {
#ifdef SYS_open
    case SYS_open:
      return version < 26;
    case SYS_openat:
      return version >= 26;
#endif
    case SYS_newfstatat:
      return uses_newfstatat;
    case SYS_fstat:
      return !uses_newfstatat;
    case SYS_pread64:
    case SYS_prlimit64:
    case SYS_set_tid_address:
      return version >= 34;
    default:
      return call.need == Need::loading;
  }
}

void set_permission(size_t index, Permission permission) {
  store_relaxed(sandbox.permissions[index], permission);
  // A shield begins by blocking signals, and libc itself needs that call even to abort.
  const bool is_watched = sandbox.is_watching && kSystemCalls[index].need != Need::loading &&
                          !has_loader_made(kSystemCalls[index]) && kSystemCalls[index].number != SYS_rt_sigprocmask;
  store_release(call_gate.is_in_doubt[index], is_watched || permission != Permission::allowed);
}

template <class Decide>
void decide_each(Decide decide) {
  for (size_t index = 0; index < kSystemCalls.size(); ++index) {
    set_permission(index, decide(kSystemCalls[index], load_relaxed(sandbox.permissions[index])));
  }
}

// False for a vfork child with a filter of its own.
bool take_in(const ProcessStatus& status) {
  if (status.seccomp_filters <= load_relaxed(sandbox.filters) || !load_relaxed(sandbox.is_watching)) return true;
  if (sandbox.pid != 0 && status.pid != sandbox.pid) return false;
  store_relaxed(sandbox.filters, status.seccomp_filters);
  store_relaxed(sandbox.may_fork, false);
  decide_each([](const ListedCall& call, Permission before) {
    return has_loader_made(call) ? before : std::max(before, Permission::unknown);
  });
  return true;
}

// A lone thread is its process, and that path is shorter by two folders, which the kernel makes at the first look.
std::optional<ProcessStatus> read_own_status() {
  const bool is_alone = load_relaxed(sandbox.scope) != Sandbox::Scope::none;
  return is_alone ? read_process_status("/proc/self/status") : read_process_status();
}

void note_look_in_scope(const ProcessStatus& status) {
  if (load_relaxed(sandbox.scope) != Sandbox::Scope::before_look) return;
  sandbox.privileges = status.privileges;
  store_relaxed(sandbox.scope, Sandbox::Scope::after_look);
}

bool look() {
  return !load_relaxed(sandbox.is_watching) || load_relaxed(sandbox.scope) == Sandbox::Scope::after_look ||
         shielded([] {
           if (current_shield() != 0 && current_shield() == load_relaxed(sandbox.last_look)) return true;
           const std::optional<ProcessStatus> status = read_own_status();
           if (status && !take_in(*status)) return false;
           if (status) note_look_in_scope(*status);
           store_relaxed(sandbox.last_look, current_shield());
           return true;
         });
}

bool is_allowed(size_t index) {
  const ListedCall& call = kSystemCalls[index];
  const bool has_threads = !is_single_threaded();
  const bool is_worth_a_look = !has_threads && load_relaxed(sandbox.permissions[index]) == Permission::allowed &&
                               call.need != Need::loading && !has_loader_made(call) &&
                               call.number != SYS_rt_sigprocmask;
  if (is_worth_a_look && !look()) return false;
  const Permission permission = load_relaxed(sandbox.permissions[index]);
  return permission == Permission::allowed || (call.need == Need::threading && has_threads);
}

long make_doubtful_call(size_t index, const CallArguments& arguments) {
  const long number = kSystemCalls[index].number;
  return is_allowed(index) ? raw_system_call(number, arguments) : substitute_call(number, arguments);
}

bool is_in_container() {
  struct stat status {};
  return first_variable("KUBERNETES_SERVICE_HOST") != nullptr ||
         system_call(SYS_newfstatat, AT_FDCWD, "/.dockerenv", &status, 0) == 0 ||
         system_call(SYS_newfstatat, AT_FDCWD, "/run/.containerenv", &status, 0) == 0;
}

// A parent under the same filters has forked this process. A container's runtime installs one filter, for any program.
bool was_forked_under_its_filters(const ProcessStatus& own) {
  if (own.parent_pid <= 1) return own.seccomp_filters == 1 && is_in_container();
  FixedText<64> path{};
  const std::optional<ProcessStatus> parent =
      read_process_status((path << "/proc/" << own.parent_pid << "/status").c_str());
  return parent && parent->seccomp_filters == own.seccomp_filters;
}

bool is_to_be_tried(size_t index, Need least_need) {
  // A filter that forbids sockets usually forbids all their calls, and each would cost another child.
  if (kSystemCalls[index].need == Need::connecting &&
      load_relaxed(sandbox.permissions[CallIndex(SYS_socket).value()]) == Permission::refused) {
    return false;
  }
  return load_relaxed(sandbox.permissions[index]) == Permission::unknown && kSystemCalls[index].need <= least_need;
}

// In a child. It makes each call with arguments that the kernel refuses, but only after the filter has had its say.
[[noreturn]] void try_calls(size_t& index, Need least_need) {
  constexpr long kNonsense = 0x7fff7fff7fff7fff;
  const rlimit no_core{};
  system_call(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
  if (sandbox.permissions[CallIndex(SYS_prctl).value()] != Permission::refused) {
    // A core that goes to a pipe knows no limit.
    raw_system_call(SYS_prctl, {PR_SET_DUMPABLE, 0});
  }
  for (; index < kSystemCalls.size(); store_release(index, index + 1)) {
    const long number = kSystemCalls[index].number;
    if (!is_to_be_tried(index, least_need) || number == SYS_clone || number == SYS_exit) continue;
    // Filters tell sockets apart by their family.
    if (number == SYS_socket) {
      raw_system_call(number, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK});
      continue;
    }
    raw_system_call(number, {kNonsense, kNonsense, kNonsense, kNonsense, kNonsense, kNonsense});
  }
  for (;;) system_call(SYS_exit_group, 0);
}

// Returns false if there could be no child. A child that is killed leaves `index` at the call that did it.
bool try_calls_in_child(size_t& index, Need least_need) {
  // A filter that traps must not reach the program's handler. The child sends no SIGCHLD.
  constexpr uint64_t kTrap = signal_bit(SIGSYS);
  const long child = raw_system_call(SYS_clone, {CLONE_UNTRACED});
  if (child == 0) {
    raw_system_call(SYS_rt_sigprocmask, {SIG_BLOCK, system_argument(&kTrap), 0, sizeof kTrap});
    try_calls(index, least_need);
  }
  while (child > 0 && raw_system_call(SYS_wait4, {child, 0, __WALL}) == -EINTR) {
  }
  return child > 0;
}

void probe(Need least_need) {
  const long page =
      system_call(SYS_mmap, nullptr, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page < 0) return;
  size_t& reached = *reinterpret_cast<size_t*>(page);
  // prctl is tried first of all, by the child's own preparations.
  for (size_t from = 0; from < kSystemCalls.size() && try_calls_in_child(reached, least_need); from = reached) {
    constexpr size_t kPrctl = CallIndex(SYS_prctl).value();
    if (reached == 0 && sandbox.permissions[kPrctl] == Permission::refused) break;
    if (reached == 0) set_permission(kPrctl, Permission::refused);
    for (; from < reached; ++from) {
      if (is_to_be_tried(from, least_need)) set_permission(from, Permission::allowed);
    }
    if (reached != 0 && reached < kSystemCalls.size()) set_permission(reached++, Permission::refused);
  }
  system_call(SYS_munmap, page, page_bytes());
}

}  // namespace

void find_inherited_filter(unsigned glibc_version) {
  call_gate.make_doubtful = make_doubtful_call;
  sandbox.glibc_version = glibc_version;
  constexpr size_t kOpen = CallIndex(SYS_openat).value();
  if (!has_loader_made(kSystemCalls[kOpen])) set_permission(kOpen, Permission::unknown);
  const std::optional<ProcessStatus> status = read_own_status();
  set_permission(kOpen, Permission::allowed);
  if (!status) return;
  sandbox.pid = status->pid;
  sandbox.filters = status->seccomp_filters;
  sandbox.is_watching = true;
  note_look_in_scope(*status);
  decide_each([](const ListedCall& call, Permission /*before*/) {
    return sandbox.filters == 0 || has_loader_made(call) ? Permission::allowed : Permission::unknown;
  });
  sandbox.may_fork = sandbox.filters != 0 && was_forked_under_its_filters(*status);
}

void trust_inherited_filter() {
  sandbox.is_watching = false;
  decide_each([](const ListedCall& call, Permission before) {
    return call.need > Need::filing ? before : Permission::allowed;
  });
}

void note_fork(bool is_child) {
  // Without a filter it proves nothing about the one that may come.
  if (load_relaxed(sandbox.filters) != 0) store_relaxed(sandbox.may_fork, true);
  if (!is_child) return;
  sandbox.pid = 0;
  sandbox.scope = Sandbox::Scope::none;
}

void probe_filter(Need least_need) {
  bool is_unknown = false;
  for (size_t index = 0; index < kSystemCalls.size(); ++index) is_unknown |= is_to_be_tried(index, least_need);
  if (!is_unknown) return;
  shielded([&] {
    if (look() && load_relaxed(sandbox.may_fork) && load_relaxed(sandbox.is_watching)) probe(least_need);
  });
}

void obey_filter(std::span<const sock_filter> filter) {
  store_relaxed(sandbox.is_watching, false);
  shielded([&] {
    decide_each([&](const ListedCall& call, Permission before) {
      return filter.empty() || may_be_fatal(filter, call.number) ? Permission::refused : before;
    });
  });
}

bool allows_recording(std::span<const sock_filter> filter) {
  return !filter.empty() && shielded([&] {
    return std::ranges::none_of(kSystemCalls, [&](const ListedCall& call) {
      const bool is_needed = call.need == Need::threading || call.need == Need::recording || call.number == SYS_mmap ||
                             call.number == SYS_munmap;
      return is_needed && may_be_fatal(filter, call.number);
    });
  });
}

void look_for_new_filter() { look(); }

void look_for_new_filter(const ProcessStatus& status) { take_in(status); }

KnownFilters::KnownFilters() {
  if (is_single_threaded()) store_relaxed(sandbox.scope, Sandbox::Scope::before_look);
}

KnownFilters::~KnownFilters() { store_relaxed(sandbox.scope, Sandbox::Scope::none); }

std::optional<Privileges> KnownFilters::privileges() {
  return load_relaxed(sandbox.scope) == Sandbox::Scope::after_look ? std::optional(sandbox.privileges) : std::nullopt;
}

bool may_call(CallIndex call) { return !load_acquire(call_gate.is_in_doubt[call.value()]) || is_allowed(call.value()); }

bool may_ask_to_change_code() {
  if (load_relaxed(sandbox.filters) == 0 || !load_relaxed(sandbox.is_watching)) return true;
  if (!may_call(SYS_clone) || !may_call(SYS_wait4)) return false;
  const long child = system_call(SYS_clone, CLONE_UNTRACED);
  if (child == 0) {
    change_signal_mask(SIG_BLOCK, signal_bit(SIGSYS));
    system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
    system_call(SYS_mprotect, nullptr, 0, PROT_READ | PROT_WRITE | PROT_EXEC);
    system_call(SYS_mprotect, nullptr, 0, PROT_READ | PROT_EXEC);
    system_call(SYS_exit_group, 0);
  }
  int status = -1;
  while (child > 0 && system_call(SYS_wait4, child, &status, __WALL, nullptr) == -EINTR) {
  }
  return status == 0;
}

bool has_new_pid_namespace() {
  struct stat own {};
  struct stat for_children {};
  system_call(SYS_newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid", &own, 0);
  return system_call(SYS_newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", &for_children, 0) != 0 ||
         own.st_ino != for_children.st_ino;
}

long start_task(unsigned long flags, void* stack_top, int (*entry)(void*), void* argument) {
  return may_call(SYS_clone) && may_call(SYS_exit) ? raw_clone(flags, stack_top, entry, argument) : -EPERM;
}

}  // namespace heapmon
