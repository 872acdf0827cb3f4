#include "report/store/profile_file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>
#include <utility>

#include "core/format/layout.h"
#include "report/store/compact.h"

namespace heapmon {

ProfileFile::ProfileFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw system_failure("cannot read " + path_);
  if (!S_ISREG(status.st_mode)) throw Error(path_ + " is not a heapmon profile: it is not a regular file");
  if (status.st_size == 0) throw Error(path_ + " is not a heapmon profile: it is empty");
  inode_ = status.st_ino;

  std::array<char, 8> magic{};
  const auto length = static_cast<size_t>(std::min<off_t>(magic.size(), status.st_size));
  read(0, magic.data(), length);
  const auto begins_as = [&](const auto& known) {
    return std::equal(magic.begin(), magic.begin() + length, known.begin());
  };
  is_compact_ = begins_as(kCompactMagic);
  if (!is_compact_ && !begins_as(format::kMappedMagic)) {
    const bool is_blank = magic == std::array<char, 8>{};
    throw Error(fmt::format("{} is not a heapmon profile{}", path_, is_blank ? ": its header is blank" : ""));
  }

  const auto version = read<uint32_t>(magic.size());
  const uint32_t newest = is_compact_ ? kCompactVersion : format::kMappedVersion;
  require(version != 0, "its format version is 0");
  if (version > newest) {
    throw Error(fmt::format("{} has format version {}, which is newer than this heapmon's {}: use a newer heapmon",
                            path_, version, newest));
  }
}

void ProfileFile::read(uint64_t offset, void* into, size_t bytes) const {
  if (offset > std::numeric_limits<off_t>::max() / 2) throw corrupt("an offset lies outside any file");
  for (size_t done = 0; done < bytes;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(into) + done, bytes - done, static_cast<off_t>(offset + done));
    if (got == 0) throw truncated();
    if (got < 0 && errno != EINTR) throw system_failure("cannot read " + path_);
    done += std::max<ssize_t>(got, 0);
  }
  // The kernel copies from the very pages that a live process writes, and a system call is no memory barrier.
  std::atomic_thread_fence(std::memory_order_acquire);
}

uint64_t ProfileFile::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw system_failure("cannot read " + path_);
  return status.st_size;
}

Error ProfileFile::truncated() const {
  return Error{fmt::format("{} is truncated: it ends after {} bytes, before its data does", path_, size())};
}

Error ProfileFile::corrupt(std::string_view cause) const {
  return Error{fmt::format("{} is corrupt: {}", path_, cause)};
}

}  // namespace heapmon
