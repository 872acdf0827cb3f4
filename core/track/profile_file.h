// The mapped profile, from the side of the process that writes it.
//
// No descriptor is kept. The file is made longer than it needs to be, ending in a hole, so that it can still grow
// when its path is out of reach (another user, a chroot). Disk blocks are reserved before a page is touched.
// A truncation turns any part of the file into zeros at any moment, so what bounds an index or a loop is kept outside.
// Any thread may call. Appending to one table is for its owner to serialise; growing takes a lock.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "core/base/assert.h"
#include "core/base/atomic.h"
#include "core/base/fixed_text.h"
#include "core/format/layout.h"
#include "core/os/own_memory.h"

namespace heapmon {

using format::Statistic;
using format::TableId;

template <TableId kTable>
using ElementOf =
    std::tuple_element_t<static_cast<size_t>(kTable),
                         std::tuple<format::Node, format::Row, format::Module, char, format::ThreadGroup, format::Scope,
                                    format::Buffer, format::TimelinePoint, format::Finding>>;

// The header takes whole pages, so that the tables can be mapped after it.
inline size_t header_bytes() { return round_up(sizeof(format::Header), page_bytes()); }

class ProfileFile {
 public:
  // `unwritable` is a copy-on-write file system that is full: it needs new blocks even for pages that had some.
  enum class Failure : uint8_t { none, unwritable, truncated };

  // Takes over an empty file, or with a negative descriptor keeps the profile in memory. The header is mapped over
  // `header_place`, which stays readable for ever. Returns 0 or a negative errno value.
  int open(OwnMemory& memory, format::Header* header_place, int descriptor, std::string_view path);
  // Moves the profile, at the same addresses, into another empty file. Nothing may write to it meanwhile.
  int move_to(int descriptor);
  int copy_to(int descriptor) const;
  // Leaves blank memory in the header's place. The other mappings belong to the OwnMemory.
  void close();

  // For the handler of SIGBUS. If the address is in the profile, puts private memory in the place of its page, with the
  // page's contents if they can still be read, and notes the failure.
  bool rescue_page(uintptr_t address);
  [[nodiscard]] Failure failure() const { return load_acquire(failure_); }
  // Notes a truncation that no thread has run into yet.
  void look_for_truncation();
  // Whether the file was truncated or written over, so that nothing in it may be trusted. It makes no system call.
  bool has_lost_contents() {
    if (is_on_disk() && header_->magic != format::kMappedMagic) note_failure(Failure::truncated);
    return failure() == Failure::truncated;
  }

  // Copies the profile into one private mapping, or returns null. The copy either takes the file's place, at the same
  // addresses, or is dropped. The profile must not grow in between.
  [[nodiscard]] char* make_private_copy() const;
  void use_private_copy(char* copy);
  void drop_private_copy(char* copy) const;

  [[nodiscard]] bool is_on_disk() const { return inode_ != 0; }
  [[nodiscard]] const PathText& path() const { return path_; }
  void set_path(std::string_view path) { path_.cut_to(0) << path; }
  [[nodiscard]] bool is_at(const PathText& path) const;
  [[nodiscard]] bool is_at_its_path() const { return is_at(path_); }
  // Where the kernel says that the file is now. The path ends in " (deleted)" if it has none. False without /proc.
  bool find_present_path(PathText& path) const;
  // For a program that may be killed for opening a file.
  void stop_using_path() { store_relaxed(is_path_forbidden_, true); }

  [[nodiscard]] format::Header& header() const { return *header_; }
  void note_gap(format::Gap gap) const {
    if ((load_relaxed(header_->gaps) & gap) == 0) std::atomic_ref(header_->gaps).fetch_or(gap);
  }
  void count(Statistic which, uint64_t amount = 1) const { add_relaxed(header_->statistics[which], amount); }

  template <TableId kTable>
  [[nodiscard]] uint32_t size() const {
    return load_acquire(sizes_[static_cast<size_t>(kTable)]);
  }

  template <TableId kTable>
  [[nodiscard]] ElementOf<kTable>& at(uint64_t id) const {
    const format::Place place = format::place_of(kTable, id);
    HEAPMON_ASSERT(segments_[static_cast<size_t>(kTable)][place.segment] != nullptr);
    return static_cast<ElementOf<kTable>*>(segments_[static_cast<size_t>(kTable)][place.segment])[place.index];
  }

  // Makes room for the element, which is zero until written. False if the file cannot grow.
  bool reserve(TableId table, uint64_t id) {
    const size_t segment = format::place_of(table, id).segment;
    if (segment >= format::kSegments) return false;
    return segments_[static_cast<size_t>(table)][segment] != nullptr || grow(table, segment);
  }
  // Publishes the elements and their segments, to a live reader and to the other threads.
  void set_size(TableId id, uint64_t size) {
    store_release(table(id).count, size);
    store_release(sizes_[static_cast<size_t>(id)], static_cast<uint32_t>(size));
  }

  // Returns the new element's id, or 0 if there is no room.
  template <TableId kTable>
  uint32_t append(const ElementOf<kTable>& element) {
    const uint32_t id = size<kTable>();
    if (!reserve(kTable, id)) return 0;
    at<kTable>(id) = element;
    set_size(kTable, id + 1);
    return id;
  }

  // Takes at least `room` bytes. Empty if the file cannot grow. Any thread may call.
  format::Text add_text(std::string_view text, uint32_t room = 0);
  [[nodiscard]] std::string_view text(format::Text text) const { return {&at<TableId::text>(text.start), text.length}; }

 private:
  struct Window {
    char* start;
    uint64_t offset, bytes;
  };

  [[nodiscard]] format::Table& table(TableId id) const { return header_->tables[static_cast<size_t>(id)]; }
  template <class Visit>
  void for_each_window(Visit visit) const {
    // The header first, so that a copy has every element that it counts.
    visit({reinterpret_cast<char*>(header_), 0, header_bytes()});
    for (size_t i = 0; i < load_acquire(window_count_); ++i) visit(windows_[i]);
  }
  bool grow(TableId table, size_t segment);
  bool add_segment(TableId table, size_t segment);
  char* map_through_path(uint64_t bytes);
  char* map_through_last_window(uint64_t bytes);
  char* add_window(char* start, uint64_t bytes);
  int prepare(int descriptor, uint64_t offset, uint64_t bytes);
  void note_failure(Failure failure) { store_release(failure_, std::max(failure, this->failure())); }
  int adopt_file(int descriptor, uint64_t bytes);

  format::Header* header_;
  std::array<std::array<void*, format::kSegments>, format::kTables> segments_;
  OwnMemory* memory_;
  std::array<uint32_t, format::kTables> sizes_;
  Lock growth_lock_, text_lock_, rescue_lock_;
  Failure failure_;
  uint64_t tables_start_, used_bytes_, file_bytes_;
  uint64_t device_, inode_;
  bool is_path_forbidden_, is_full_;
  size_t window_count_;
  std::array<Window, format::kTables * format::kSegments> windows_;
  PathText path_;
};

}  // namespace heapmon
