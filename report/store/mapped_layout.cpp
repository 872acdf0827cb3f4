#include "report/store/mapped_layout.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace heapmon {
namespace {

using format::PartId;
using format::TableId;
using Bytes = std::span<const std::byte>;

// Version 1 stored no directory, because all its files had this one.
constexpr format::Directory kVersion1{
    .counters = 11,
    .record_size = 128,
    .parts = {{{128, 192}, {320, 544}, {864, 384}, {1248, 128}, {1376, 1656}, {3032, 5536}, {8568, 4184}}},
    .tables = {{{12, 10}, {168, 7}, {104, 4}, {1, 13}, {32, 5}, {192, 3}, {32704, 2}, {240, 8}, {32, 8}}},
};

// With these bounds, and with no element smaller than in version 1, time and memory follow the data in the file.
constexpr uint64_t kLargestHeader = uint64_t{1} << 20;
constexpr uint64_t kLargestGrowth = 16;
constexpr uint64_t kLargestShift = 31;

format::Directory directory_of(const ProfileFile& file) {
  if (file.read<uint32_t>(offsetof(format::Header, version)) == 1) return kVersion1;
  return file.read<format::Directory>(offsetof(format::Header, directory));
}

void copy_start(Bytes stored, void* into, size_t room) {
  std::memcpy(into, stored.data(), std::min(stored.size(), room));
}

}  // namespace

MappedLayout::MappedLayout(const ProfileFile& file) : file_(file), directory_(directory_of(file)) {
  check_tables();
  check_parts();
}

void MappedLayout::check_tables() const {
  bool is_possible = shape_of(TableId::text).element_size == 1;
  for (size_t table = 0; table < format::kTables; ++table) {
    const format::TableShape& stored = directory_.tables[table];
    const uint64_t least = static_cast<TableId>(table) == TableId::buffers ? offsetof(format::Buffer, records)
                                                                           : kVersion1.tables[table].element_size;
    is_possible &= stored.element_size >= least && stored.first_shift <= kLargestShift &&
                   stored.element_size <= kLargestGrowth * format::kTableShapes[table].element_size;
  }
  is_possible &= offsetof(format::Row, counts) + counts_bytes() <= shape_of(TableId::rows).element_size &&
                 offsetof(format::Record, counts) + counts_bytes() <= directory_.record_size;
  file_.require(is_possible, "its directory gives an element an impossible size");
}

void MappedLayout::check_parts() {
  for (size_t part = 0; part < format::kParts; ++part) {
    header_bytes_ = std::max(header_bytes_, uint64_t{directory_.parts[part].offset} + directory_.parts[part].size);
  }
  const uint64_t journal_bytes = offsetof(format::Journal, books) + uint64_t{extent_of(PartId::books).size} +
                                 2 * shape_of(TableId::rows).element_size;
  file_.require(header_bytes_ >= offsetof(format::Header, directory) && header_bytes_ <= kLargestHeader &&
                    extent_of(PartId::journal).size >= journal_bytes,
                "its directory gives the header an impossible size");
}

format::Header MappedLayout::read_header() const {
  std::vector<std::byte> bytes(header_bytes_);
  file_.read(0, bytes.data(), bytes.size());
  format::Header header{};
  auto* const ours = reinterpret_cast<std::byte*>(&header);
  copy_start(bytes, ours, offsetof(format::Header, directory));
  for (size_t part = 0; part < format::kParts; ++part) {
    const Bytes stored = Bytes(bytes).subspan(directory_.parts[part].offset, directory_.parts[part].size);
    if (static_cast<PartId>(part) == PartId::journal) {
      copy_journal(stored, header.journal);
    } else {
      copy_start(stored, ours + format::kDirectory.parts[part].offset, format::kDirectory.parts[part].size);
    }
  }
  return header;
}

// The journal holds copies of other structs, so it grows in the middle when they do.
void MappedLayout::copy_journal(Bytes stored, format::Journal& journal) const {
  const auto take = [&](size_t bytes) { return std::exchange(stored, stored.subspan(bytes)).first(bytes); };
  copy_start(take(offsetof(format::Journal, books)), &journal, sizeof journal);
  copy_start(take(extent_of(PartId::books).size), &journal.books, sizeof journal.books);
  for (format::Row& row : journal.rows) copy_row(take(shape_of(TableId::rows).element_size), row);
}

// A row grows in two places: after its counters, and at its end.
void MappedLayout::copy_row(Bytes stored, format::Row& row) const {
  constexpr size_t kOurCountsEnd = offsetof(format::Row, counts) + sizeof(format::Counts);
  const size_t counts_end = offsetof(format::Row, counts) + counts_bytes();
  row = {};
  copy_start(stored.first(counts_end), &row, kOurCountsEnd);
  copy_start(stored.subspan(counts_end), reinterpret_cast<std::byte*>(&row) + kOurCountsEnd,
             sizeof row - kOurCountsEnd);
}

uint32_t MappedLayout::records_in_buffer() const {
  const uint64_t room = shape_of(TableId::buffers).element_size - offsetof(format::Buffer, records);
  return static_cast<uint32_t>(std::min<uint64_t>(room / directory_.record_size, format::kBufferRecords));
}

void MappedLayout::read_elements(TableId table, uint64_t offset, size_t elements, void* into) const {
  const size_t size = shape_of(table).element_size;
  const size_t our_size = format::kTableShapes[static_cast<size_t>(table)].element_size;
  if (size == our_size && directory_.counters == format::kCounters) return file_.read(offset, into, elements * size);

  std::vector<std::byte> bytes(elements * size);
  file_.read(offset, bytes.data(), bytes.size());
  std::memset(into, 0, elements * our_size);
  for (size_t i = 0; i < elements; ++i) {
    const Bytes stored = Bytes(bytes).subspan(i * size, size);
    if (table == TableId::rows) {
      copy_row(stored, static_cast<format::Row*>(into)[i]);
    } else {
      copy_start(stored, static_cast<std::byte*>(into) + i * our_size, our_size);
    }
  }
}

format::BufferJournal MappedLayout::read_buffer_journal(uint64_t offset) const {
  constexpr size_t kHeadBytes = offsetof(format::BufferJournal, row);
  const uint64_t start =
      offsetof(format::Buffer, records) + format::kBufferRecords * directory_.record_size + sizeof(format::BufferSums);
  std::vector<std::byte> bytes(kHeadBytes + shape_of(TableId::rows).element_size);
  file_.require(start + bytes.size() <= shape_of(TableId::buffers).element_size, "a trace buffer has no journal");
  // The progress first: it vouches for the row.
  file_.read(offset + start, bytes.data(), kHeadBytes);
  file_.read(offset + start + kHeadBytes, &bytes[kHeadBytes], bytes.size() - kHeadBytes);
  format::BufferJournal journal{};
  copy_start(bytes, &journal, kHeadBytes);
  copy_row(Bytes(bytes).subspan(kHeadBytes), journal.row);
  return journal;
}

// A record's counters are its last field. What follows them is padding.
void MappedLayout::read_records(uint64_t offset, std::span<format::Record> into) const {
  const size_t size = directory_.record_size;
  if (size == sizeof(format::Record) && directory_.counters == format::kCounters) {
    return file_.read(offset, into.data(), into.size_bytes());
  }
  std::vector<std::byte> bytes(into.size() * size);
  file_.read(offset, bytes.data(), bytes.size());
  for (size_t i = 0; i < into.size(); ++i) {
    into[i] = {};
    copy_start(Bytes(bytes).subspan(i * size, offsetof(format::Record, counts) + counts_bytes()), &into[i],
               sizeof into[i]);
  }
}

}  // namespace heapmon
