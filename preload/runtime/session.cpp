#include "preload/runtime/session.h"

namespace heapmon {

Session* session;

void Session::set_state(State state) {
  // A thread that finds `recording` may use all that the start has written.
  store_release(state_word, static_cast<uint32_t>(state));
  wake(state_word);
}

bool is_own_recording() { return is_recording_started() && session->pid == own_pid(); }

}  // namespace heapmon
