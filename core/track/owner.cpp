#include "core/track/owner.h"

#include <sys/prctl.h>

#include <cerrno>

namespace heapmon {

void Owner::reserve() {
  origin = {};
  keeps_reader_running = false;
  store_release(life, Life::reserved);
}

void Owner::take_over(uint32_t own_tid) {
  store_relaxed(pid, own_pid());
  store_relaxed(tid, own_tid);
  {
    const Locked locked(name_lock);
    name = {};
    system_call(SYS_prctl, PR_GET_NAME, name.data());
  }
  store_release(life, Life::running);
}

bool Owner::is_gone() const {
  const uint32_t id = load_relaxed(tid);
  const long own_pid = system_call(SYS_getpid);
  return id != 0 && own_pid == load_relaxed(pid) && system_call(SYS_tgkill, own_pid, id, 0) == -ESRCH;
}

void Owner::rename(const ThreadName& new_name) {
  const Locked locked(name_lock);
  name = new_name;
  store_relaxed(is_renamed, true);
}

bool Owner::take_name(ThreadName& current) {
  const Locked locked(name_lock);
  current = name;
  return exchange(is_renamed, false);
}

}  // namespace heapmon
