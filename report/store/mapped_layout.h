// A mapped profile may come from an earlier or a later release, whose structs are shorter or longer than those in
// core/format. This class reads the file's directory, which says how large they were, and copies them into ours. Fields
// that the file lacks keep their defaults, and fields that we do not know are skipped.
//
// It is the only code that looks at the version of a mapped profile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/format/layout.h"
#include "report/store/profile_file.h"

namespace heapmon {

class MappedLayout {
 public:
  // Throws unless the directory is one that the other methods can follow within their bounds.
  explicit MappedLayout(const ProfileFile& file);

  [[nodiscard]] format::Header read_header() const;

  [[nodiscard]] format::Extent extent_of(format::PartId part) const {
    return directory_.parts[static_cast<size_t>(part)];
  }
  [[nodiscard]] const format::TableShape& shape_of(format::TableId table) const {
    return directory_.tables[static_cast<size_t>(table)];
  }
  [[nodiscard]] uint64_t header_bytes() const { return header_bytes_; }
  [[nodiscard]] uint32_t records_in_buffer() const;

  // Each reads elements that lie next to each other in the file. Buffers are read by their records.
  void read_elements(format::TableId table, uint64_t offset, size_t elements, void* into) const;
  void read_records(uint64_t offset, std::span<format::Record> into) const;
  // For the buffer at that offset, which must be settled.
  [[nodiscard]] format::BufferJournal read_buffer_journal(uint64_t offset) const;

 private:
  void check_tables() const;
  void check_parts();
  void copy_row(std::span<const std::byte> stored, format::Row& row) const;
  void copy_journal(std::span<const std::byte> stored, format::Journal& journal) const;
  [[nodiscard]] size_t counts_bytes() const { return directory_.counters * sizeof(uint64_t); }

  const ProfileFile& file_;
  format::Directory directory_;
  uint64_t header_bytes_ = 0;
};

}  // namespace heapmon
