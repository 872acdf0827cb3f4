// ProfileFile: doing without the file, when it fails or when a forked child must not write to it.
#include <cstring>

#include "core/os/own_mapping.h"
#include "core/track/profile_file.h"

namespace heapmon {
namespace {

bool move_mapping(const char* from, size_t bytes, const char* to) {
  return system_call(SYS_mremap, from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) >= 0;
}

}  // namespace

// No write can be lost between the copy and the move: until then, every thread that writes to the page faults too.
bool ProfileFile::rescue_page(uintptr_t address) {
  bool is_ours = false;
  for_each_window(
      [&](const Window& window) { is_ours |= address - reinterpret_cast<uintptr_t>(window.start) < window.bytes; });
  if (!is_ours) return false;
  const uintptr_t page = address / page_bytes() * page_bytes();
  const Locked locked(rescue_lock_);
  if (is_writable(page)) return true;
  const long copy = is_readable(page) ? map_private(page_bytes()) : -1;
  note_failure(copy >= 0 ? Failure::unwritable : Failure::truncated);
  auto* place = reinterpret_cast<char*>(page);
  if (copy >= 0) {
    std::memcpy(reinterpret_cast<char*>(copy), place, page_bytes());
    if (move_mapping(reinterpret_cast<char*>(copy), page_bytes(), place)) return true;
    note_failure(Failure::truncated);
  }
  return map_unlocked(place, page_bytes(), MAP_PRIVATE | MAP_ANONYMOUS) >= 0;
}

void ProfileFile::look_for_truncation() {
  if (!is_on_disk() || has_lost_contents()) return;
  const Window& last = windows_[load_acquire(window_count_) - 1];
  const bool is_whole = is_readable(reinterpret_cast<uintptr_t>(last.start + last.bytes - sizeof(uintptr_t)));
  if (!is_whole) note_failure(Failure::truncated);
}

char* ProfileFile::make_private_copy() const {
  const long start = map_private(used_bytes_);
  if (start < 0) return nullptr;
  auto* copy = reinterpret_cast<char*>(start);
  for_each_window([&](const Window& window) { std::memcpy(copy + window.offset, window.start, window.bytes); });
  return copy;
}

void ProfileFile::use_private_copy(char* copy) {
  for_each_window([&](const Window& window) { move_mapping(copy + window.offset, window.bytes, window.start); });
  inode_ = 0;
  if (failure() == Failure::unwritable) store_release(failure_, Failure::none);
}

void ProfileFile::drop_private_copy(char* copy) const { system_call(SYS_munmap, copy, used_bytes_); }

}  // namespace heapmon
