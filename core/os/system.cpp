#include "core/os/system.h"

#include <linux/membarrier.h>

#include <linux/futex.h>
#include <cerrno>
#include <csignal>
#include <ctime>

namespace heapmon {

bool is_readable(uintptr_t address) {
  if (address == 0) return false;
  // The kernel reads the new mask, or the new limit, before it refuses the unknown operation.
  long result = system_call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t));
  if (result == -EPERM) result = system_call(SYS_prlimit64, 0, -1, address / 16 * 16, nullptr);
  // As a path, the word is read only as far as its first zero byte, which is enough to show that its page is there.
  if (result == -EPERM) result = OpenFile(reinterpret_cast<const char*>(address), O_PATH | O_DIRECTORY).number();
  return result != -EFAULT;
}

bool is_writable(uintptr_t address) {
  uint32_t nobody_waits_here = 0;
  return system_call(SYS_futex, &nobody_waits_here, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 1)) != -EFAULT;
}

long check_access(int folder, const char* path, int way) {
  const long result = system_call(SYS_faccessat2, folder, path, way, AT_EACCESS);
  // Before Linux 5.8 only the real user can be asked about.
  return result != -ENOSYS ? result : system_call(SYS_faccessat, folder, path, way);
}

void sleep_microseconds(long microseconds) {
  const timespec span{microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
  system_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &span, nullptr);
}

void wait_until_thread_is_gone(uint32_t tid) {
  const long pid = system_call(SYS_getpid);
  for (int attempt = 0; attempt < 5000 && system_call(SYS_tgkill, pid, tid, 0) == 0; ++attempt) sleep_microseconds(20);
}

void prepare_thread_fence() { system_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0); }

void fence_all_threads() {
  if (system_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
  // Where the call is forbidden: no processor holds a store back for anything like this long.
  sleep_microseconds(1000);
}

uint64_t take_number(std::string_view& text, unsigned base) {
  uint64_t value = 0;
  while (!text.empty()) {
    const size_t digit = std::string_view("0123456789abcdef").find(text.front());
    text.remove_prefix(1);
    if (digit >= base) break;
    value = value * base + digit;
  }
  return value;
}

}  // namespace heapmon
