#include "preload/runtime/fork.h"

#include "core/arch/thread_layout.h"
#include "core/os/sandbox.h"
#include "core/os/single_threaded.h"
#include "core/unwind/full_step.h"
#include "preload/bind/real.h"
#include "preload/inspect/leak_support.h"
#include "preload/runtime/early_events.h"
#include "preload/runtime/interrupted_fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/own_work.h"
#include "preload/runtime/session.h"
#include "preload/runtime/unprofiled.h"

namespace heapmon {
namespace {

// The forking process's, if its one thread has it in its descriptor.
uint32_t pid_in_descriptor;

uint32_t tid_in_descriptor() { return *reinterpret_cast<const uint32_t*>(own_thread() + kThreadIdOffset); }

// libc has the kernel write the child's id into its descriptor. To ask for it would take a look for new filters first.
uint32_t pid_of_forked_child() {
  return pid_in_descriptor != 0 && tid_in_descriptor() != pid_in_descriptor ? tid_in_descriptor() : own_pid();
}

}  // namespace

bool would_reader_block_fork() {
  return is_recording_started() && !session->is_attached && !is_single_threaded() &&
         session->tracker.registry.size() == 1 && is_in_signal_handler();
}

pid_t fork_as_if_alone() {
  // Until 2.34 libc reads the thread's descriptor. Since then it reads its own variable, of which the program may have
  // a copy.
  const auto fork_with = [](auto& flag, auto value) {
    const auto before = exchange(flag, value);
    const pid_t child = real.fork();
    store_relaxed(flag, before);
    return child;
  };
  if (real._Fork == nullptr) return fork_with(*multiple_threads_field(), 0);
  const LoadedObject module(LoadedObject::containing(reinterpret_cast<void*>(real._Fork)));
  return fork_with(*static_cast<char*>(module.address_of("__libc_single_threaded")), char{1});
}

void before_fork() {
  const bool has_own_descriptor = session != nullptr && is_single_threaded();
  store_relaxed(pid_in_descriptor, has_own_descriptor && tid_in_descriptor() == session->pid ? session->pid : 0);
  open_relay();
  if (!is_recording_started()) return;
  launch.settings.collect = (load_relaxed(session->tracker.header().control) & format::kControlCollecting) != 0;
  prepare_interrupted_fork();
}

void in_forking_parent() {
  end_interrupted_fork_in_parent();
  note_fork(false);
}

void in_forked_child() {
  ++fork_depth;
  note_fork(true);
  forget_module_lookups();
  if (session == nullptr) return;
  forget_this_thread();
  end_interrupted_fork_in_child();
  // Where the kernel cannot wipe it, as under some emulators.
  if (session->pid != 0) wipe(session, sizeof *session);
  inspect::forget_resizes();
  inherit_relay();
  allow_early_events_in_forked_child();
  if (launch.is_sandboxed) {
    note_own_obstacle(format::Obstacle::seccomp_filter);
    return store_release(session->state_word, static_cast<uint32_t>(Session::State::off));
  }
  drop_kept_standard_error();
  session->awaits_reader = real.is_preloaded && launch.settings.interval_ms != 0;
  session->pid = pid_of_forked_child();
  launch.start_monotonic_ns = precise_ns();
}

}  // namespace heapmon
