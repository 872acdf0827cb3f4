#include "core/os/substitutes.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

long stat_by_descriptor(long folder, const char* path, long status, long flags) {
  if (*path == '\0') return system_call(SYS_fstat, folder, status);
  const int follows = (flags & AT_SYMLINK_NOFOLLOW) != 0 ? O_NOFOLLOW : 0;
  const OpenFile file(system_call(SYS_openat, folder, path, O_PATH | O_CLOEXEC | follows));
  return file.is_open() ? system_call(SYS_fstat, file.number(), status) : file.number();
}

long open_by_path([[maybe_unused]] const CallArguments& arguments) {
#ifdef SYS_open
  const auto* path = reinterpret_cast<const char*>(arguments[1]);
  if (static_cast<int>(arguments[0]) == AT_FDCWD || *path == '/')
    return system_call(SYS_open, path, arguments[2], arguments[3]);
  return shielded([&] {
    PathText whole{};
    whole << "/proc/thread-self/fd/" << static_cast<uint64_t>(arguments[0]) << "/" << path;
    return system_call(SYS_open, whole.c_str(), arguments[2], arguments[3]);
  });
#else
  return -EPERM;
#endif
}

// The files of /proc have no size, and cannot be mapped.
long read_by_mapping(int descriptor, char* room, size_t wanted, size_t offset) {
  struct stat status {};
  if (stat_descriptor(descriptor, status) != 0 || status.st_size == 0) return -EPERM;
  const auto size = static_cast<size_t>(status.st_size);
  const size_t bytes = std::min(wanted, size - std::min(size, offset));
  if (bytes == 0) return 0;
  const size_t skipped = offset % page_bytes();
  const long start =
      system_call(SYS_mmap, nullptr, skipped + bytes, PROT_READ, MAP_PRIVATE, descriptor, offset - skipped);
  if (start < 0) return start;
  std::copy_n(reinterpret_cast<const char*>(start) + skipped, bytes, room);
  system_call(SYS_munmap, start, skipped + bytes);
  return static_cast<long>(bytes);
}

// Below its heading the file has a line for each resource, in the order of their numbers.
long read_limit(long resource, rlimit& limit) {
  constexpr size_t kSoftColumn = 26, kHardColumn = 47;
  const auto value_at = [](std::string_view line, size_t column) {
    line.remove_prefix(column);
    return line.starts_with("unlimited") ? RLIM_INFINITY : take_number(line, 10);
  };
  long result = -EPERM;
  long number = -1;
  std::array<char, 512> room;
  for_each_line("/proc/self/limits", room, [&](std::string_view line) {
    if (number++ != resource || line.size() <= kHardColumn) return true;
    limit = {value_at(line, kSoftColumn), value_at(line, kHardColumn)};
    result = 0;
    return false;
  });
  return result;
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
    case SYS_newfstatat:
      return stat_by_descriptor(first, reinterpret_cast<const char*>(second), third, fourth);
    case SYS_openat:
      return open_by_path(arguments);
    case SYS_pread64:
      return read_by_mapping(static_cast<int>(first), reinterpret_cast<char*>(second), static_cast<size_t>(third),
                             static_cast<size_t>(fourth));
    case SYS_prlimit64:
      if (third != 0) return -EPERM;
      return shielded([&arguments] { return read_limit(arguments[1], *reinterpret_cast<rlimit*>(arguments[3])); });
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
