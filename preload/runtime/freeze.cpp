#include "preload/runtime/freeze.h"

#include <bit>
#include <csignal>

#include "core/os/signals.h"
#include "core/os/single_threaded.h"
#include "core/track/recorder.h"
#include "preload/inspect/program_mappings.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

constexpr uint64_t kHasRestorer = 0x04000000;

// For the threads that heapmon has not met: the one that takes this signal passes it on, until none is left to take it.
// The others must not, because the kernel looks at every thread each time.
void signal_any_thread() { system_call(SYS_kill, session->pid, kUnblockableSignal); }

void stand_still(int /*number*/, siginfo_t* info, void* /*context*/) {
  if (info->si_code != SI_TKILL) signal_any_thread();
  const uint32_t never_woken = 0;
  for (;;) wait_while(never_woken, 0);
}

}  // namespace

void freeze_process() {
  const auto handler = std::bit_cast<void (*)(int)>(&stand_still);
  const SignalAction action{handler, SA_ONSTACK | SA_SIGINFO | kHasRestorer, handler, UINT64_MAX};
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &action.mask, nullptr, sizeof action.mask);
  if (is_single_threaded()) return;
  // The survey that follows needs it, so no thread may stop with it.
  const inspect::MappingsLock lock;
  action.install(kUnblockableSignal);
  for (const ThreadHandshake* recorder = session->tracker.registry.first(); recorder != nullptr;
       recorder = recorder->next) {
    system_call(SYS_tgkill, session->pid, load_relaxed(recorder->owner.tid), kUnblockableSignal);
  }
  signal_any_thread();
}

}  // namespace heapmon
