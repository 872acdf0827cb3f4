#include "report/trace/target_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <fstream>

namespace heapmon::trace {

TargetFile::TargetFile(const Target& target, int thread, uint64_t descriptor)
    : pid_(target.pid()), thread_(thread), descriptor_(static_cast<int>(descriptor)) {
  stat(fmt::format("/proc/{}/fd/{}", thread_, descriptor_).c_str(), &facts_);
}

bool TargetFile::is_stream() const { return is_socket() || S_ISFIFO(facts_.st_mode) || S_ISCHR(facts_.st_mode); }

bool TargetFile::is_endless() const {
  const dev_t device = facts_.st_rdev;
  return S_ISCHR(facts_.st_mode) && (device == makedev(1, 5) || device == makedev(1, 8) || device == makedev(1, 9));
}

bool TargetFile::is_blocking() const {
  std::ifstream facts(fmt::format("/proc/{}/fdinfo/{}", thread_, descriptor_));
  for (std::string word; facts >> word;) {
    if (unsigned flags = 0; word == "flags:" && facts >> std::oct >> flags) return (flags & O_NONBLOCK) == 0;
  }
  return false;
}

// A socket cannot be opened through /proc.
Descriptor TargetFile::copy_of_socket() const {
  if (!is_socket()) return Descriptor();
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), descriptor_, 0)));
}

}  // namespace heapmon::trace
