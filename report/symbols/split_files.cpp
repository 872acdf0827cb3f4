#include "report/symbols/split_files.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "report/symbols/section_reader.h"

namespace heapmon::symbols {
namespace {

constexpr std::string_view kSplitInfo = ".debug_info.dwo", kSplitStrings = ".debug_str.dwo",
                           kSplitStringOffsets = ".debug_str_offsets.dwo";

// .debug_line.dwo is left out: it serves type units, and libdw would prefer it to the unit's own list of files.
constexpr std::array<std::string_view, 8> kSplitSections{
    kSplitInfo,          ".debug_types.dwo", ".debug_abbrev.dwo",   kSplitStrings,
    kSplitStringOffsets, ".debug_loc.dwo",   ".debug_loclists.dwo", ".debug_rnglists.dwo"};

// By DW_SECT_*, whose numbers changed between GNU's index and DWARF 5's. Empty for what is not needed.
std::string_view section_of_column(uint32_t column, bool is_standard) {
  switch (column) {
    case 1:
      return kSplitInfo;
    case 3:
      return ".debug_abbrev.dwo";
    case 5:
      return is_standard ? ".debug_loclists.dwo" : ".debug_loc.dwo";
    case 6:
      return kSplitStringOffsets;
    case 8:
      return is_standard ? ".debug_rnglists.dwo" : "";
    default:
      return "";
  }
}

template <typename T>
T element(ByteReader array, uint64_t index) {
  array.take(index * sizeof(T));
  return array.fixed<T>();
}

// Counted from 1; 0 if the hash table lacks the id.
uint32_t find_row(const ByteReader& ids, const ByteReader& rows, uint32_t slots, uint64_t id) {
  const uint64_t mask = slots - 1;
  uint64_t slot = id & mask;
  for (uint32_t tries = 0; tries < slots; ++tries, slot = (slot + ((id >> 32 & mask) | 1)) & mask) {
    const auto row = element<uint32_t>(rows, slot);
    if (row == 0 || element<uint64_t>(ids, slot) == id) return row;
  }
  return 0;
}

// All units share the package's strings, which may take a gigabyte. This copies one unit's, and points it at the
// copies.
Bytes take_strings(std::span<const uint8_t> all, Bytes& offsets, unsigned offset_size, bool has_header) {
  Bytes strings;
  for (size_t at = has_header ? 2 * offset_size : 0; at + offset_size <= offsets.size(); at += offset_size) {
    uint64_t offset = 0;
    std::memcpy(&offset, &offsets[at], offset_size);
    const std::span<const uint8_t> rest = all.subspan(std::min<uint64_t>(offset, all.size()));
    offset = strings.size();
    std::memcpy(&offsets[at], &offset, offset_size);
    // Only in a damaged package are the copies longer than the whole.
    if (strings.size() <= 2 * all.size()) strings.insert(strings.end(), rest.begin(), std::ranges::find(rest, 0));
    strings.push_back(0);
  }
  return strings;
}

}  // namespace

std::vector<ImageSection> split_sections_of(const ElfFile& file) {
  std::vector<ImageSection> sections;
  if (file.section(kSplitInfo) == nullptr) return sections;
  for (const std::string_view name : kSplitSections) {
    // Each type unit has a section of its own.
    Bytes contents;
    for (const ElfFile::Section& section : file.sections()) {
      if (!section.is_named(name)) continue;
      const std::span<const uint8_t> part = file.contents(section);
      contents.insert(contents.end(), part.begin(), part.end());
    }
    if (!contents.empty()) sections.push_back({std::string(name), std::move(contents)});
  }
  return sections;
}

std::vector<ImageSection> split_sections_in_package(const ElfFile& package, uint64_t id, unsigned offset_size) {
  constexpr uint32_t kGnuVersion = 2, kStandardVersion = 5, kMostColumns = 16;
  ByteReader index = reader_of(package.contents(".debug_cu_index"));
  const auto [version, columns, units, slots] = index.fixed<std::array<uint32_t, 4>>();
  if ((version != kGnuVersion && version != kStandardVersion) || columns > kMostColumns) return {};
  const ByteReader ids = index.take(uint64_t{slots} * 8);
  const ByteReader rows = index.take(uint64_t{slots} * 4);
  const ByteReader offsets = index.take((uint64_t{units} + 1) * columns * 4);  // Its first row names the columns.
  const ByteReader sizes = index.take(uint64_t{units} * columns * 4);
  const uint64_t row = index.has_failed() ? 0 : find_row(ids, rows, slots, id);
  if (row == 0 || row > units) return {};

  std::vector<ImageSection> sections;
  for (uint32_t column = 0; column < columns; ++column) {
    const std::string_view name = section_of_column(element<uint32_t>(offsets, column), version == kStandardVersion);
    if (name.empty()) continue;
    const std::span<const uint8_t> all = package.contents(name);
    const uint64_t start = element<uint32_t>(offsets, row * columns + column);
    const uint64_t size = element<uint32_t>(sizes, (row - 1) * columns + column);
    if (start + size > all.size()) return {};
    const std::span<const uint8_t> part = all.subspan(start, size);
    sections.push_back({std::string(name), Bytes(part.begin(), part.end())});
    if (name != kSplitStringOffsets) continue;
    Bytes strings = take_strings(package.contents(kSplitStrings), sections.back().contents, offset_size,
                                 version == kStandardVersion);
    sections.push_back({std::string(kSplitStrings), std::move(strings)});
  }
  return sections;
}

}  // namespace heapmon::symbols
