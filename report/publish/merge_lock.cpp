#include "report/publish/merge_lock.h"

#include <fcntl.h>

#include <map>
#include <random>
#include <thread>

namespace heapmon {
namespace {

using std::chrono::steady_clock;

enum class FolderUse : off_t { merging = 0x6865'6170, reading = merging + 2 };

Descriptor open_folder(const std::string& folder) {
  return Descriptor(open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

struct flock byte_of(FolderUse use, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(use), .l_len = 1, .l_pid = 0};
}

bool set_use(const Descriptor& folder, FolderUse use, bool is_on) {
  const struct flock byte = byte_of(use, is_on ? F_RDLCK : F_UNLCK);
  return fcntl(folder.get(), F_OFD_SETLK, &byte) == 0;
}

bool is_used_by_another(const Descriptor& folder, FolderUse use) {
  struct flock byte = byte_of(use, F_WRLCK);
  return fcntl(folder.get(), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

}  // namespace

Descriptor lock_for_merging(const std::string& folder, std::chrono::milliseconds patience, bool yields_to_readers) {
  Descriptor opened = open_folder(folder);
  const auto deadline = steady_clock::now() + patience;
  std::minstd_rand random(getpid());
  while (set_use(opened, FolderUse::merging, true)) {
    if (yields_to_readers && is_used_by_another(opened, FolderUse::reading)) break;
    if (!is_used_by_another(opened, FolderUse::merging)) return opened;
    // Two that came at once have both seen the other.
    set_use(opened, FolderUse::merging, false);
    if (steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
  }
  return Descriptor();
}

void hold_off_merging(const std::string& folder) {
  static std::map<std::string, Descriptor> held;
  // A run may have a folder for each process, and descriptors are few.
  constexpr size_t kMostHeld = 64;
  if (held.contains(folder) || held.size() == kMostHeld) return;
  const Descriptor& opened = held[folder] = open_folder(folder);
  if (!set_use(opened, FolderUse::reading, true)) return;
  // The process that merges may have been stopped.
  const auto deadline = steady_clock::now() + std::chrono::seconds(5);
  while (is_used_by_another(opened, FolderUse::merging) && steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace heapmon
