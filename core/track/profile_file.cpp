#include "core/track/profile_file.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "core/format/locked_bytes.h"
#include "core/format/names_room.h"
#include "core/os/own_descriptors.h"
#include "core/os/own_mapping.h"
#include "core/os/proc_files.h"
#include "core/os/shield.h"

namespace heapmon {
namespace {

constexpr uint64_t kLeastHoleBytes = uint64_t{16} << 20;

uint64_t segment_bytes(size_t table, size_t segment) {
  const format::TableShape shape = format::kTableShapes[table];
  return round_up(shape.element_size << (shape.first_shift + segment), page_bytes());
}

uint64_t first_window_bytes() {
  uint64_t bytes = 0;
  for (size_t table = 0; table < format::kTables; ++table) bytes += segment_bytes(table, 0);
  return bytes;
}

// Negative on failure.
long map_file(void* place, int descriptor, uint64_t offset, uint64_t bytes) {
  const long start = map_unlocked(place, bytes, MAP_SHARED, descriptor, offset);
  if (start >= 0) system_call(SYS_madvise, start, bytes, MADV_DONTFORK);
  return start;
}

// Going past it would raise SIGXFSZ.
uint64_t file_size_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  return limit.rlim_cur;
}

long write_fully(int descriptor, const char* data, uint64_t bytes, uint64_t offset) {
  for (uint64_t done = 0; done < bytes;) {
    const long written = system_call(SYS_pwrite64, descriptor, data + done, bytes - done, offset + done);
    if (written < 0 && written != -EINTR) return written;
    done += static_cast<uint64_t>(std::max(written, 0L));
  }
  return 0;
}

long reserve_blocks(int descriptor, uint64_t offset, uint64_t bytes) {
  static std::array<char, 64 << 10> zeros;
  long result = -EINTR;
  while (result == -EINTR) result = system_call(SYS_fallocate, descriptor, 0, offset, bytes);
  if (result != -EOPNOTSUPP) return result;
  result = 0;
  for (uint64_t done = 0; done < bytes && result == 0; done += zeros.size()) {
    result = write_fully(descriptor, zeros.data(), std::min<uint64_t>(zeros.size(), bytes - done), offset + done);
  }
  return result;
}

}  // namespace

int ProfileFile::prepare(int descriptor, uint64_t offset, uint64_t bytes) {
  const uint64_t limit = file_size_limit();
  const uint64_t end = offset + bytes;
  if (end > limit) return -EFBIG;
  const uint64_t length = std::min<uint64_t>(end + std::max(kLeastHoleBytes, 3 * end), limit);
  if (length > file_bytes_ && system_call(SYS_ftruncate, descriptor, length) == 0) file_bytes_ = length;
  return static_cast<int>(reserve_blocks(descriptor, offset, bytes));
}

int ProfileFile::adopt_file(int descriptor, uint64_t bytes) {
  // Tells readers that the process is alive; it lasts as long as the mappings do.
  const struct flock first_byte = range_of(LockedByte::recording, F_WRLCK);
  system_call(SYS_fcntl, descriptor, F_OFD_SETLK, &first_byte);
  file_bytes_ = 0;
  if (const int error = prepare(descriptor, 0, header_bytes())) return error;
  if (const int error = prepare(descriptor, tables_start_, bytes - tables_start_)) return error;
  struct stat status {};
  stat_descriptor(descriptor, status);
  device_ = status.st_dev;
  inode_ = std::max<uint64_t>(status.st_ino, 1);
  return 0;
}

int ProfileFile::open(OwnMemory& memory, format::Header* header_place, int descriptor, std::string_view path) {
  memory_ = &memory;
  header_ = header_place;
  // Under a limit on the file's size, the tables need the room more.
  const bool has_names_room = descriptor >= 0 && file_size_limit() >= kLeastHoleBytes;
  used_bytes_ = tables_start_ = header_bytes() + (has_names_room ? format::kNamesRoomBytes : 0);
  set_path(path);
  char* window = nullptr;
  if (descriptor < 0) {
    inode_ = 0;
    window = add_window(memory.map_array<char>(first_window_bytes()), first_window_bytes());
  } else {
    if (const int error = adopt_file(descriptor, used_bytes_ + first_window_bytes())) return error;
    const long start = map_file(nullptr, descriptor, used_bytes_, first_window_bytes());
    if (start < 0) return static_cast<int>(start);
    window = add_window(reinterpret_cast<char*>(start), first_window_bytes());
    if (map_file(header_, descriptor, 0, header_bytes()) < 0) return -ENOMEM;
  }
  if (window == nullptr) return -ENOMEM;

  uint64_t offset = 0;
  for (size_t table = 0; table < format::kTables; offset += segment_bytes(table++, 0)) {
    segments_[table][0] = window + offset;
    header_->tables[table].offsets[0] = tables_start_ + offset;
  }
  for (const TableId table : {TableId::nodes, TableId::rows, TableId::modules, TableId::threads, TableId::scopes}) {
    set_size(table, 1);
  }
  return 0;
}

int ProfileFile::move_to(int descriptor) {
  const LockedUnstoppably locked(growth_lock_);
  const std::pair before(device_, inode_);
  long result = adopt_file(descriptor, used_bytes_);
  if (result == 0) result = copy_to(descriptor);
  if (result != 0) std::tie(device_, inode_) = before;
  for_each_window([&](const Window& window) {
    if (result >= 0) result = map_file(window.start, descriptor, window.offset, window.bytes);
  });
  return static_cast<int>(std::min(result, 0L));
}

int ProfileFile::copy_to(int descriptor) const {
  long result = used_bytes_ > file_size_limit() ? -EFBIG : 0;
  for_each_window([&](const Window& window) {
    if (result == 0) result = write_fully(descriptor, window.start, window.bytes, window.offset);
  });
  return static_cast<int>(result);
}

bool ProfileFile::is_at(const PathText& path) const {
  struct stat status {};
  return system_call(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         status.st_dev == device_ && status.st_ino == inode_;
}

bool ProfileFile::find_present_path(PathText& path) const {
  std::array<char, sizeof(PathText) + 128> room;
  path.cut_to(0);
  for_each_mapping(room, [&](const MapsLine& mapping) {
    if (mapping.end > reinterpret_cast<uintptr_t>(header_)) path << mapping.name;
    return path.size() == 0;
  });
  return path.size() != 0;
}

void ProfileFile::close() { map_unlocked(header_, header_bytes(), MAP_PRIVATE | MAP_ANONYMOUS); }

char* ProfileFile::add_window(char* start, uint64_t bytes) {
  if (start == nullptr || (is_on_disk() && !memory_->adopt(start, bytes))) return nullptr;
  windows_[window_count_] = {start, used_bytes_, bytes};
  store_release(window_count_, window_count_ + 1);
  used_bytes_ += bytes;
  return start;
}

char* ProfileFile::map_through_path(uint64_t bytes) {
  const OpenFile file(path_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (stat_descriptor(file.number(), status) != 0 || status.st_dev != device_ || status.st_ino != inode_) {
    return nullptr;
  }
  // Making the file longer again would hide a truncation.
  file_bytes_ = static_cast<uint64_t>(status.st_size);
  if (file_bytes_ < used_bytes_) note_failure(Failure::truncated);
  if (file_bytes_ < used_bytes_ || prepare(file.number(), used_bytes_, bytes) != 0) return nullptr;
  const long start = map_file(nullptr, file.number(), used_bytes_, bytes);
  return start < 0 ? nullptr : reinterpret_cast<char*>(start);
}

// Resizing nothing of a shared mapping makes a second mapping of the same file. Populating it reserves the blocks,
// and fails where a store would raise SIGBUS.
char* ProfileFile::map_through_last_window(uint64_t bytes) {
  if (used_bytes_ + bytes > file_bytes_) return nullptr;
  const Window& last = windows_[window_count_ - 1];
  const long overlap =
      system_call(SYS_mremap, last.start + last.bytes - page_bytes(), 0, page_bytes() + bytes, MREMAP_MAYMOVE);
  if (overlap < 0) return nullptr;
  system_call(SYS_munmap, overlap, page_bytes());
  char* start = reinterpret_cast<char*>(overlap) + page_bytes();
  // Before Linux 5.14 it has to be done a page at a time.
  uint64_t ready = populate(start, bytes) ? bytes : 0;
  while (ready < bytes && is_writable(reinterpret_cast<uintptr_t>(start + ready))) ready += page_bytes();
  if (ready == bytes) return start;
  system_call(SYS_munmap, start, bytes);
  return nullptr;
}

[[gnu::noinline]] bool ProfileFile::grow(TableId table, size_t segment) {
  return shielded([=, this] { return add_segment(table, segment); });
}

bool ProfileFile::add_segment(TableId table, size_t segment) {
  const LockedUnstoppably locked(growth_lock_);
  if (is_full_) return false;
  const uint64_t offset = used_bytes_;
  const uint64_t bytes = segment_bytes(static_cast<size_t>(table), segment);
  char* start = is_on_disk() ? nullptr : memory_->map_array<char>(bytes);
  if (is_on_disk() && !load_relaxed(is_path_forbidden_)) {
    without_racing_for_descriptors([&] { start = map_through_path(bytes); });
  }
  if (start == nullptr && is_on_disk()) start = map_through_last_window(bytes);
  is_full_ = add_window(start, bytes) == nullptr;
  if (is_full_) {
    note_gap(format::kGapProfileFull);
    return false;
  }
  this->table(table).offsets[segment] = offset;
  segments_[static_cast<size_t>(table)][segment] = start;
  return true;
}

format::Text ProfileFile::add_text(std::string_view text, uint32_t room) {
  const LockedUnstoppably locked(text_lock_);
  uint32_t start = size<TableId::text>();
  const uint32_t length = std::max(static_cast<uint32_t>(text.size()), room);
  const format::Place end = format::place_of(TableId::text, start + length);
  if (end.index < length) start += length - static_cast<uint32_t>(end.index);
  if (!reserve(TableId::text, start + length)) return {};
  std::copy(text.begin(), text.end(), &at<TableId::text>(start));
  set_size(TableId::text, start + length);
  return {start, static_cast<uint32_t>(text.size())};
}

}  // namespace heapmon
