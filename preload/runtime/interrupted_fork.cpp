#include "preload/runtime/interrupted_fork.h"

#include <sys/mman.h>

#include "core/os/shield.h"
#include "core/os/single_threaded.h"
#include "core/unwind/full_step.h"
#include "preload/bind/real.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

// Guarded by the OwnMemory's lock, which is held across the fork.
struct {
  pthread_t thread;
  uint64_t mask_before;
  char* profile_copy;
} pending;

bool take_pending() { return load_relaxed(pending.thread) == own_thread() && exchange(pending.thread, 0) != 0; }

}  // namespace

void prepare_interrupted_fork() {
  if (!is_recording_started() || !has_signal_interrupted(LoadedObject(real.own_module).extent())) return;
  const uint64_t mask_before = block_signals();
  session->tracker.memory.begin_passing_on();
  system_call(SYS_madvise, session, sizeof *session, MADV_KEEPONFORK);
  pending.mask_before = mask_before;
  // Before the fork, because afterwards the parent goes on changing the file.
  pending.profile_copy = session->tracker.tables.profile.make_private_copy();
  store_relaxed(pending.thread, own_thread());
}

void end_interrupted_fork_in_parent() {
  if (!take_pending()) return;
  const uint64_t mask_before = pending.mask_before;
  if (pending.profile_copy != nullptr) session->tracker.tables.profile.drop_private_copy(pending.profile_copy);
  system_call(SYS_madvise, session, sizeof *session, MADV_WIPEONFORK);
  session->tracker.memory.end_passing_on();
  change_signal_mask(SIG_SETMASK, mask_before);
}

// The copy is never given back, since nothing tells when the handler has returned.
void end_interrupted_fork_in_child() {
  if (!take_pending()) return;
  if (pending.profile_copy != nullptr) session->tracker.tables.profile.use_private_copy(pending.profile_copy);
  session->tracker.stop();
  session->set_state(Session::State::off);
  if (void* fresh = map_wiped_on_fork(sizeof(Session))) session = static_cast<Session*>(fresh);
  change_signal_mask(SIG_SETMASK, pending.mask_before);
}

}  // namespace heapmon
