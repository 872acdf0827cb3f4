#include "report/live/control.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "core/format/layout.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

// Threads look at the control word once in each kernel tick, and the longest tick is 10 ms.
constexpr std::chrono::milliseconds kUntilObeyed{25};

format::Header* map_header(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw system_failure("control needs to write the profile, and cannot open " + path);
  // Reading it first shows that the file is long enough to map.
  format::Header copy{};
  const bool is_mapped = pread(file, &copy, sizeof copy, 0) == sizeof copy && copy.magic == format::kMappedMagic;
  void* memory = mmap(nullptr, sizeof copy, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const int map_error = errno;
  close(file);
  if (memory == MAP_FAILED) throw system_failure("cannot map " + path, map_error);
  // The control word has the same place in every version so far.
  if (is_mapped && copy.version <= format::kMappedVersion) return static_cast<format::Header*>(memory);
  munmap(memory, sizeof copy);
  throw Error(path + (is_mapped ? " is written by another version of heapmon: use the command that came with it"
                                : " is not the profile of a running process"));
}

uint64_t apply(std::atomic_ref<uint64_t> control, ControlAction action) {
  if (action == ControlAction::start) return control.fetch_or(format::kControlCollecting);
  if (action == ControlAction::stop) return control.fetch_and(~format::kControlCollecting);
  return control.fetch_add(format::kControlClearUnit);
}

}  // namespace

bool change_control(const std::string& path, ControlAction action) {
  format::Header* header = map_header(path);
  const uint64_t before = apply(std::atomic_ref(header->control), action);
  munmap(header, sizeof *header);
  std::this_thread::sleep_for(kUntilObeyed);
  return (before & format::kControlCollecting) != 0;
}

}  // namespace heapmon
