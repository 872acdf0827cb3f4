#include "preload/runtime/fork.h"

#include "core/os/sandbox.h"
#include "preload/bind/real.h"
#include "preload/inspect/leak_support.h"
#include "preload/runtime/interrupted_fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/session.h"
#include "preload/runtime/own_work.h"

namespace heapmon {

void before_fork() {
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
  if (session == nullptr) return;
  forget_this_thread();
  end_interrupted_fork_in_child();
  // Where the kernel cannot wipe it, as under some emulators.
  if (session->pid != 0) wipe(session, sizeof *session);
  inspect::forget_resizes();
  if (launch.is_sandboxed) return store_release(session->state_word, static_cast<uint32_t>(Session::State::off));
  drop_kept_standard_error();
  session->awaits_reader = real.is_preloaded && launch.settings.interval_ms != 0;
  session->pid = own_pid();
  launch.start_monotonic_ns = precise_ns();
}

}  // namespace heapmon
