#include "report/store/mapped_tables.h"

#include <cstddef>

namespace heapmon {
namespace {

using format::TableId;

struct TableLimit {
  TableId table;
  uint64_t elements;
};

// In the order of reading. The limits are far above what the library writes.
constexpr std::array<TableLimit, format::kTables> kLimits{{
    {TableId::buffers, 1U << 18},
    {TableId::findings, 1U << 28},
    {TableId::timeline, 1U << 16},
    {TableId::rows, 1U << 28},
    {TableId::threads, 1U << 16},
    {TableId::scopes, 1U << 16},
    {TableId::nodes, 1U << 31},
    {TableId::modules, 1U << 16},
    {TableId::text, 1U << 31},
}};

}  // namespace

MappedTables::MappedTables(const ProfileFile& file, const MappedLayout& layout) : file_(file), layout_(layout) {
  count_anew();
}

void MappedTables::count_anew() {
  const format::Extent stored = layout_.extent_of(format::PartId::tables);
  for (const TableLimit& limit : kLimits) {
    const auto index = static_cast<size_t>(limit.table);
    // A table that is newer than the file stays empty.
    if (index >= stored.size / sizeof(format::Table) || layout_.shape_of(limit.table).element_size == 0) continue;
    // The count by itself and first: it vouches for the offsets, and one read may copy its bytes in any order.
    const uint64_t offset = stored.offset + index * sizeof(format::Table);
    const auto count = file_.read<uint64_t>(offset);
    tables_[index] = file_.read<format::Table>(offset);
    tables_[index].count = count;
  }
  const uint64_t size = file_.size();
  uint64_t all_bytes = 0;
  for (const auto [table, most] : kLimits) {
    const format::Table& entry = tables_[static_cast<size_t>(table)];
    file_.require(entry.count <= most, "a table has an impossible number of elements");
    uint64_t left = entry.count;
    for (size_t segment = 0; left > 0; ++segment) {
      file_.require(segment < format::kSegments && entry.offsets[segment] >= layout_.header_bytes(),
                    "a table lacks a segment");
      const uint64_t elements = std::min(left, segment_elements(table, segment));
      const uint64_t bytes = elements * layout_.shape_of(table).element_size;
      if (entry.offsets[segment] > size || bytes > size - entry.offsets[segment]) throw file_.truncated();
      all_bytes += bytes;
      left -= elements;
    }
  }
  file_.require(all_bytes <= size, "its tables overlap");
}

uint64_t MappedTables::segment_elements(TableId table, size_t segment) const {
  return uint64_t{1} << (layout_.shape_of(table).first_shift + segment);
}

uint64_t MappedTables::offset_of(TableId table, uint64_t element) const {
  const format::Place place = format::place_of(layout_.shape_of(table), element);
  return tables_[static_cast<size_t>(table)].offsets[place.segment] +
         place.index * layout_.shape_of(table).element_size;
}

void MappedTables::read(TableId table, uint64_t first, uint64_t elements, void* into) const {
  file_.require(first + elements <= count(table), "it refers to an element that it does not have");
  auto* next = static_cast<char*>(into);
  while (elements > 0) {
    const format::Place place = format::place_of(layout_.shape_of(table), first);
    const uint64_t run = std::min(elements, segment_elements(table, place.segment) - place.index);
    layout_.read_elements(table, offset_of(table, first), run, next);
    next += run * format::kTableShapes[static_cast<size_t>(table)].element_size;
    first += run;
    elements -= run;
  }
}

std::string MappedTables::text(format::Text run) const {
  constexpr uint32_t kLongestText = 8192;
  if (run.length == 0) return {};
  file_.require(run.length <= kLongestText, "a name is impossibly long");
  std::string text(run.length, '\0');
  read(TableId::text, run.start, run.length, text.data());
  return text;
}

void MappedTables::refuse_blank(std::span<const std::byte> bytes) const {
  file_.require(std::ranges::any_of(bytes, [](std::byte byte) { return byte != std::byte{}; }),
                "part of a table is blank");
}

}  // namespace heapmon
