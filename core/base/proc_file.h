// A file under /proc, read without malloc, stdio or a cancellation point.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

namespace heapmon {

class ProcFile {
 public:
  explicit ProcFile(const char* path) : ProcFile(AT_FDCWD, path) {}
  ProcFile(const ProcFile& folder, const char* name) : ProcFile(folder.descriptor_, name) {}
  ProcFile(const ProcFile&) = delete;
  ProcFile& operator=(const ProcFile&) = delete;
  ~ProcFile() {
    if (is_open()) syscall(SYS_close, descriptor_);
  }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  // How many bytes were read: 0 at the end and on failure.
  size_t read_at(uint64_t offset, void* buffer, size_t size) const {
    const long count = syscall(SYS_pread64, descriptor_, buffer, size, offset);
    return count < 0 ? 0 : static_cast<size_t>(count);
  }

 private:
  ProcFile(int folder, const char* name)
      : descriptor_(static_cast<int>(syscall(SYS_openat, folder, name, O_RDONLY | O_CLOEXEC))) {}

  int descriptor_;
};

}  // namespace heapmon
