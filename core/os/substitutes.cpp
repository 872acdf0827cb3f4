#include "core/os/substitutes.h"

#include <linux/futex.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "core/base/fixed_text.h"
#include "core/os/environment.h"
#include "core/os/process_status.h"
#include "core/os/shield.h"
#include "core/os/system.h"

namespace heapmon {
namespace {

long find_id(long number) {
  const std::optional<ProcessStatus> status = read_process_status();
  if (!status) return -EPERM;
  if (number == SYS_geteuid) return status->privileges.users[1];
  if (number == SYS_getppid) return status->parent_pid;
  return number == SYS_getpid ? status->pid : status->tid;
}

// The shell's word for it, if that is still true.
long find_working_folder(char* room, size_t size) {
  const char* folder = first_variable("PWD");
  struct stat named {};
  struct stat actual {};
  if (folder == nullptr || *folder != '/' || system_call(SYS_newfstatat, AT_FDCWD, folder, &named, 0) != 0 ||
      system_call(SYS_newfstatat, AT_FDCWD, ".", &actual, 0) != 0 || named.st_dev != actual.st_dev ||
      named.st_ino != actual.st_ino) {
    folder = "/proc/self/cwd";
  }
  const size_t length = std::string_view(folder).size() + 1;
  if (length > size) return -ERANGE;
  std::copy_n(folder, length, room);
  return static_cast<long>(length);
}

long append_zeros(long descriptor, long new_size) {
  static std::array<char, 16 << 10> zeros;
  FixedText<64> path{};
  const OpenFile file((path << "/proc/thread-self/fd/" << static_cast<uint64_t>(descriptor)).c_str(),
                      O_WRONLY | O_APPEND);
  struct stat status {};
  if (stat_descriptor(file.number(), status) != 0) return -EPERM;
  for (long size = status.st_size; size < new_size;) {
    const long written =
        system_call(SYS_write, file.number(), zeros.data(), std::min<long>(zeros.size(), new_size - size));
    if (written < 0 && written != -EINTR) return written;
    size += std::max(written, 0L);
  }
  return 0;
}

long find_resident_pages(uintptr_t start, size_t bytes, std::span<unsigned char> answers) {
  const OpenFile pages("/proc/thread-self/pagemap", O_RDONLY);
  std::array<uint64_t, 512> entries;
  const size_t count = std::min(bytes / page_bytes(), entries.size());
  const long got = system_call(SYS_pread64, pages.number(), entries.data(), count * 8, start / page_bytes() * 8);
  if (got != static_cast<long>(bytes / page_bytes() * 8)) return -EPERM;
  for (size_t page = 0; page < count; ++page) answers[page] = static_cast<unsigned char>(entries[page] >> 63);
  return 0;
}

}  // namespace

long substitute_call(long number, const CallArguments& arguments) {
  const auto [first, second, third, fourth, fifth, sixth] = arguments;
  switch (number) {
    case SYS_geteuid:
    case SYS_getpid:
    case SYS_getppid:
    case SYS_gettid:
      return shielded([number] { return find_id(number); });
    case SYS_getcwd:
      return find_working_folder(reinterpret_cast<char*>(first), static_cast<size_t>(second));
    case SYS_fallocate:
      return append_zeros(first, third + fourth);
    case SYS_mincore:
      return shielded([&arguments] {
        const auto bytes = static_cast<size_t>(arguments[1]);
        return find_resident_pages(static_cast<uintptr_t>(arguments[0]), bytes,
                                   {reinterpret_cast<unsigned char*>(arguments[2]), bytes / page_bytes()});
      });
    case SYS_clock_nanosleep: {
      const uint32_t never_woken = 0;
      return system_call(SYS_futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, third);
    }
    default:
      return -EPERM;
  }
}

}  // namespace heapmon
