#include "preload/runtime/ancestor_profiles.h"

#include <sys/resource.h>

#include <cerrno>
#include <cstring>

#include "core/format/kept_profiles.h"
#include "core/host/libc.h"
#include "core/os/proc_files.h"
#include "core/os/process_status.h"
#include "preload/runtime/descendants.h"
#include "preload/runtime/launch.h"

namespace heapmon {
namespace {

constexpr int kMostAncestors = 64;
constexpr uint64_t kTableOffset = offsetof(format::Header, unprofiled) + offsetof(format::Unprofiled, written);

FixedText<64> proc_file_of(uint32_t pid, std::string_view name) {
  FixedText<64> path{};
  return path << "/proc/" << pid << "/" << name;
}

bool is_first_process(uint32_t pid) { return launch.session >> 32 == pid || is_started_by_run(launch.session, pid); }

// The lock ends as the file is closed. Its holder may have been stopped, so the wait is bounded.
bool lock_table(const OpenFile& file) {
  const struct flock byte {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = format::kUnprofiledLock, .l_len = 1, .l_pid = 0
  };
  for (int attempt = 0; attempt < 1000; ++attempt) {
    // A file system without locks is written to all the same: at worst two children count as one.
    if (system_call(SYS_fcntl, file.number(), F_OFD_SETLK, &byte) != -EAGAIN) return true;
    sleep_microseconds(200);
  }
  return false;
}

bool read_header(const OpenFile& file, format::Header& header) {
  return system_call(SYS_pread64, file.number(), &header, sizeof header, 0) == sizeof header &&
         header.magic == format::kMappedMagic && header.version == format::kMappedVersion &&
         std::memcmp(&header.directory, &format::kDirectory, sizeof header.directory) == 0;
}

// A `stranger` is no part of this run, such as the process that adopts orphans, and neither are its ancestors.
enum class Answer : uint8_t { declined, taken, stranger };

Answer add_to_file(const MapsLine& mapping, const format::UnprofiledChild& child, int64_t change) {
  PathText path{};
  const OpenFile file((path << mapping.name).c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  format::Header header;
  const auto is_running = [&] { return header.process.ending == format::Ending::running; };
  if (stat_descriptor(file.number(), status) != 0 || !S_ISREG(status.st_mode) || !lock_table(file) ||
      !read_header(file, header)) {
    return Answer::declined;
  }
  if (header.process.session != launch.session) return Answer::stranger;
  if (!is_running() || (change > 0 && !format::is_sure_to_be_kept(header))) return Answer::declined;
  format::UnprofiledTable& table = header.unprofiled.written;
  table.add(child, change);
  const bool is_written = system_call(SYS_pwrite64, file.number(), &table, sizeof table, kTableOffset) == sizeof table;
  // If the process has ended meanwhile, its report may have come too early.
  return is_written && read_header(file, header) && is_running() ? Answer::taken : Answer::declined;
}

Answer add_to_process(uint32_t pid, const format::UnprofiledChild& child, int64_t change) {
  // Writing past the limit would raise SIGXFSZ.
  rlimit limit{};
  system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  const bool may_write = limit.rlim_cur >= sizeof(format::Header);
  std::array<char, sizeof(PathText) + 128> room;
  Answer answer = Answer::declined;
  bool has_library = false;
  const bool is_read = for_each_line(proc_file_of(pid, "maps").c_str(), room, [&](std::string_view line) {
    const MapsLine mapping = MapsLine::parse(line);
    has_library |= is_library_name(base_name(mapping.name));
    if (may_write && mapping.name.ends_with(".heapmon") && mapping.is_shared && mapping.offset == 0) {
      answer = add_to_file(mapping, child, change);
    }
    return answer == Answer::declined;
  });
  // A program on another libc has the library only because its parent has not.
  return answer == Answer::declined && is_read && !has_library && libc.is_usable ? Answer::stranger : answer;
}

}  // namespace

AncestorSearch add_to_ancestor(const format::UnprofiledChild& child, uint32_t sought) {
  AncestorSearch search;
  std::optional<ProcessStatus> status = read_process_status();
  for (int step = 0; step < kMostAncestors && status && !is_first_process(status->pid); ++step) {
    const uint32_t parent = status->parent_pid;
    // Process 1 adopts orphans, but in a container it may be the program.
    if (parent == 0 || (parent == 1 && !is_first_process(1))) break;
    const Answer answer = add_to_process(parent, child, child.count);
    if (answer == Answer::taken) return {.keeper = parent};
    if (answer == Answer::stranger) break;
    status = read_process_status(proc_file_of(parent, "status").c_str());
    search.has_met_sought |= status && status->pid == sought;
  }
  return search;
}

void take_back_from_ancestor(uint32_t keeper, const format::UnprofiledChild& child) {
  add_to_process(keeper, child, -child.count);
}

}  // namespace heapmon
