#include "report/store/locks.h"

#include <fcntl.h>

#include <chrono>
#include <thread>

#include "report/support/descriptor.h"

namespace heapmon {

bool lock_byte(int descriptor, LockedByte byte, bool may_wait) {
  struct flock lock = range_of(byte, F_WRLCK);
  return fcntl(descriptor, may_wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock) == 0;
}

bool is_byte_locked(int descriptor, LockedByte byte) {
  struct flock lock = range_of(byte, F_RDLCK);
  return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void await_watcher(const std::string& path) {
  using namespace std::chrono_literals;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  while (is_byte_locked(file.get(), LockedByte::watched) && !is_byte_locked(file.get(), LockedByte::recording) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace heapmon
