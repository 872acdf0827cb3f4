#include "core/host/nameless_files.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "core/host/loaded_object.h"
#include "core/os/lock.h"
#include "core/os/own_descriptors.h"
#include "core/os/own_mapping.h"

namespace heapmon {
namespace {

constexpr size_t kBytesOfUnloaded = 16 << 20;

struct HeldFile {
  const link_map* module;  // Null once it is unloaded.
  const void* inside;      // An address in that module.
  long start;              // Negative if it is not mapped.
  size_t size;
  uint64_t inode;
  timespec modified;
};

Lock held_files_lock;
size_t held_count;
std::array<HeldFile, 128> held_files;  // The oldest first.

std::span<HeldFile> files_held() { return {held_files.data(), held_count}; }

bool release_oldest_unloaded() {
  const auto oldest = std::ranges::find(files_held(), nullptr, &HeldFile::module);
  if (oldest == files_held().end()) return false;
  const HeldFile file = *oldest;
  std::copy(oldest + 1, files_held().end(), oldest);
  store_release(held_count, held_count - 1);
  if (file.start >= 0) system_call(SYS_munmap, file.start, file.size);
  return true;
}

void hold_file_of(const link_map* module) {
  struct stat status {};
  if (system_call(SYS_newfstatat, AT_FDCWD, module->l_name, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
      status.st_nlink != 0) {
    return;
  }
  HeldFile file{module, module->l_ld, -1, static_cast<size_t>(status.st_size), status.st_ino, status.st_mtim};
  if (const auto old = std::ranges::find(files_held(), file.inode, &HeldFile::inode); old != files_held().end()) {
    if (old->size == file.size && old->modified.tv_nsec == file.modified.tv_nsec) {
      file.start = old->start;
      *old = file;
    } else if (old->start >= 0) {
      // The program has written another module to the same file, and a reader could not tell which it has.
      system_call(SYS_munmap, std::exchange(old->start, -1), old->size);
    }
    if (old->start < 0) *old = file;
    return;
  }
  if (held_count == held_files.size() && !release_oldest_unloaded()) return;
  without_racing_for_descriptors([&] {
    const OpenFile opened(module->l_name, O_RDONLY | O_NONBLOCK);
    file.start = system_call(SYS_mmap, nullptr, file.size, PROT_READ, MAP_PRIVATE, opened.number(), 0);
  });
  if (file.start < 0) return;
  held_files[held_count] = file;
  store_release(held_count, held_count + 1);
}

}  // namespace

void hold_nameless_files() {
  // After mlockall, the mapping would count against the program's limit.
  if (load_relaxed(may_lock_new_mappings)) return;
  LoadedObject::for_each_module([](const link_map* module) {
    const char* name = module->l_name;
    if (name == nullptr || name[0] != '/' || (name[1] != 'p' && name[1] != 'd')) return;
    if (!std::string_view(name).starts_with("/proc/") && !std::string_view(name).starts_with("/dev/fd/")) return;
    const Locked locked(held_files_lock);
    if (std::ranges::find(files_held(), module, &HeldFile::module) == files_held().end()) hold_file_of(module);
  });
}

bool holds_nameless_files() { return load_acquire(held_count) != 0; }

void release_nameless_files() {
  const Locked locked(held_files_lock);
  for (HeldFile& file : files_held()) {
    if (file.module != nullptr && LoadedObject::containing(file.inside) != file.module) file.module = nullptr;
  }
  const auto unloaded_bytes = [] {
    size_t bytes = 0;
    for (const HeldFile& file : files_held()) bytes += file.module == nullptr ? file.size : 0;
    return bytes;
  };
  while (unloaded_bytes() > kBytesOfUnloaded) release_oldest_unloaded();
}

bool find_nameless_file(uint64_t inode, struct stat& status) {
  if (!holds_nameless_files() || inode == 0) return false;
  const Locked locked(held_files_lock);
  const auto file = std::ranges::find(files_held(), inode, &HeldFile::inode);
  if (file == files_held().end()) return false;
  status.st_ino = inode;
  status.st_size = static_cast<off_t>(file->size);
  status.st_mtim = file->modified;
  return true;
}

}  // namespace heapmon
