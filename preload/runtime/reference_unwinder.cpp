#include "preload/runtime/reference_unwinder.h"

#include <cerrno>

#include "core/arch/instructions.h"
#include "core/host/libc.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/own_work.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

Backtrace unw_backtrace;
bool has_tried;

// libunwind changes errno and has a cancellation point.
int take_backtrace(void** addresses, int capacity) {
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const int count = unw_backtrace(addresses, capacity);
  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
  // On AArch64, libunwind 1.6 gives the byte before each return address.
  for (int i = 0; i < count; ++i) {
    addresses[i] = reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(addresses[i]), kInstructionAlignment));
  }
  return count;
}

}  // namespace

void load_reference_unwinder() {
  if (launch.settings.unwinder == UnwinderKind::cached || !launch.is_enabled) return;
  const OwnWork own_work;
  // Local, so that its _Unwind_ functions do not take the place of libgcc's.
  const bool can_load = load_loader_functions();
  void* library = can_load ? libc.dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (library != nullptr) unw_backtrace = reinterpret_cast<Backtrace>(libc.dlsym(library, "unw_backtrace"));
  has_tried = true;
  if (unw_backtrace == nullptr) {
    say(LogLevel::error, {"HEAPMON_UNWINDER needs libunwind, so the cached unwinder is used: ",
                          can_load ? libc.dlerror() : "there is no libdl"});
  }
  if (is_own_recording()) use_reference_unwinder();
}

void use_reference_unwinder() {
  if (unw_backtrace != nullptr) {
    session->tracker.use_reference_unwinder(take_backtrace);
  } else if (has_tried) {
    session->tracker.tables.profile.note_gap(format::kGapNoLibunwind);
  }
}

}  // namespace heapmon
