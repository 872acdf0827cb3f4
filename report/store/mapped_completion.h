// Applies what is still in a mapped profile's trace buffers, as core/format/accounting.h describes.
//
// Only the rows that the buffers name are copied. That takes so little time that a busy process can be caught between
// two applications, however many rows it has. The others may be read afterwards: each is then exact at some moment of
// the reading, and nothing is counted twice.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/format/layout.h"
#include "report/store/mapped_layout.h"
#include "report/store/profile_file.h"

namespace heapmon {

struct Completion {
  format::Header header{};        // With the completed books.
  bool is_cleared = false;        // A clear is pending, so the file's other figures are to be read as zero.
  std::vector<uint32_t> row_ids;  // Ascending.
  std::vector<format::Row> rows;  // These take the place of the file's.

  format::Row& row(uint32_t id) { return rows[std::ranges::lower_bound(row_ids, id) - row_ids.begin()]; }
};

Completion complete_mapped(const ProfileFile& file, const MappedLayout& layout);

// Whether rows have changed, or been cleared, since `header` was read.
bool has_moved_on(const ProfileFile& file, const MappedLayout& layout, const format::Header& header);

// How far the process has got with folding. What is read between two equal marks is from one state of the stacks.
struct FoldMark {
  uint32_t steps;
  uint64_t merge;
  bool operator==(const FoldMark&) const = default;
};
FoldMark read_fold_mark(const ProfileFile& file, const MappedLayout& layout);

format::Row cleared(const format::Row& row);

}  // namespace heapmon
