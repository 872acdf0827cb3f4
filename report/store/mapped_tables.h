// Copies elements out of a mapped profile's tables, within their bounds.
//
// The counts are fixed on construction, a table's before those of the tables it refers to. So even while the process
// runs, an id that is out of range means a corrupt file. That ends once the process has folded its stacks and uses ids
// again: a row may then name a node that was added later, so the counts must be taken anew after the rows are read.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/format/layout.h"
#include "report/store/mapped_layout.h"
#include "report/store/profile_file.h"

namespace heapmon {

class MappedTables {
 public:
  MappedTables(const ProfileFile& file, const MappedLayout& layout);
  void count_anew();

  [[nodiscard]] uint32_t count(format::TableId table) const {
    return static_cast<uint32_t>(tables_[static_cast<size_t>(table)].count);
  }
  [[nodiscard]] uint64_t offset_of(format::TableId table, uint64_t element) const;
  void read(format::TableId table, uint64_t first, uint64_t elements, void* into) const;
  [[nodiscard]] std::string text(format::Text run) const;

  // Calls visit(id, element) from id `first` on.
  template <typename Element, typename Visit>
  void for_each(format::TableId table, uint32_t first, const Visit& visit) const {
    std::vector<Element> chunk(std::min<size_t>(count(table), kChunkBytes / sizeof(Element)));
    for (uint32_t id = first; id < count(table);) {
      const std::span part(chunk.data(), std::min<size_t>(chunk.size(), count(table) - id));
      read(table, id, part.size(), part.data());
      if (part.size_bytes() > kChunkBytes / 2) refuse_blank(std::as_bytes(part));
      for (const Element& element : part) visit(id++, element);
    }
  }

  template <typename Element, typename Visit>
  void for_each_backward(format::TableId table, const Visit& visit) const {
    std::vector<Element> chunk(std::min<size_t>(count(table), kChunkBytes / sizeof(Element)));
    for (uint32_t id = count(table); id != 0;) {
      const std::span part(chunk.data(), std::min<size_t>(chunk.size(), id));
      read(table, id - part.size(), part.size(), part.data());
      if (part.size_bytes() > kChunkBytes / 2) refuse_blank(std::as_bytes(part));
      for (auto element = part.rbegin(); element != part.rend(); ++element) visit(--id, *element);
    }
  }

 private:
  static constexpr size_t kChunkBytes = size_t{128} << 10;

  [[nodiscard]] uint64_t segment_elements(format::TableId table, size_t segment) const;

  // A sparse file can claim any size, so a hole must not be read as millions of elements.
  void refuse_blank(std::span<const std::byte> bytes) const;

  const ProfileFile& file_;
  const MappedLayout& layout_;
  std::array<format::Table, format::kTables> tables_{};
};

}  // namespace heapmon
