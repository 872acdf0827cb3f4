#include "core/unwind/eh_frame.h"

#include <optional>

#include "core/unwind/frame_program.h"

namespace heapmon {
namespace {

struct SearchTable {
  uintptr_t start;
  uint64_t count;
};

// Empty if the header has none, or one of a form that no linker writes.
SearchTable search_table_of(const UnwindTables& tables) {
  constexpr uint8_t kFourBytesFromHeader = 0x3b;
  ByteReader reader(tables.readable, tables.header);
  const auto [version, frames_encoding, count_encoding, table_encoding] = reader.fixed<std::array<uint8_t, 4>>();
  reader.formatted(frames_encoding);
  const uint64_t count = reader.formatted(count_encoding);
  if (version != 1 || table_encoding != kFourBytesFromHeader || count > UINT32_MAX) return {};
  const uintptr_t start = reader.take(count * 8).position();
  return reader.has_failed() ? SearchTable{} : SearchTable{start, count};
}

// Searches the sorted table of .eh_frame_hdr for the last description that starts at or before `pc`.
uintptr_t find_description(const UnwindTables& tables, uintptr_t pc) {
  const SearchTable table = search_table_of(tables);
  const auto field = [&](uint64_t entry, uint64_t column) {
    const auto offset = ByteReader(tables.readable, table.start + entry * 8 + column * 4).fixed<int32_t>();
    return tables.header + static_cast<uintptr_t>(int64_t{offset});
  };
  uint64_t low = 0;
  for (uint64_t high = table.count; low < high;) {
    const uint64_t middle = (low + high) / 2;
    if (field(middle, 0) <= pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low != 0 ? field(low - 1, 1) : 0;
}

struct FrameEntry {
  ByteReader reader;  // Past the word that tells the two kinds of entry apart.
  uintptr_t common;   // The common entry that a description refers to; 0 if this is one itself.
};

FrameEntry open_entry(const UnwindTables& tables, uintptr_t address) {
  ByteReader outer(tables.readable, address);
  const auto length = outer.fixed<uint32_t>();
  ByteReader reader = outer.take(length != UINT32_MAX ? length : outer.fixed<uint64_t>());
  const uintptr_t link = reader.position();
  if (!tables.is_debug_frame) {
    const auto distance = reader.fixed<uint32_t>();
    return {reader, distance != 0 ? link - distance : 0};
  }
  const auto offset = length != UINT32_MAX ? int64_t{reader.fixed<int32_t>()} : reader.fixed<int64_t>();
  return {reader, offset >= 0 ? tables.readable.start + static_cast<uintptr_t>(offset) : 0};
}

// Reads a common entry up to its instructions.
std::optional<FrameDialect> read_dialect(ByteReader& entry) {
  const auto version = entry.fixed<uint8_t>();
  ByteReader letters = entry;
  while (entry.fixed<char>() != '\0') {
  }
  // The sizes of an address and of a segment selector.
  if (version == 4 && entry.fixed<std::array<uint8_t, 2>>() != std::array<uint8_t, 2>{sizeof(uintptr_t), 0})
    return std::nullopt;
  FrameDialect dialect{};
  dialect.code_unit = entry.unsigned_leb();
  dialect.data_unit = entry.signed_leb();
  const uint64_t return_register = version == 1 ? entry.fixed<uint8_t>() : entry.unsigned_leb();
  if ((version != 1 && version != 3 && version != 4) || return_register != kReturnAddress) return std::nullopt;

  const auto first = letters.fixed<char>();
  dialect.has_extras = first == 'z';
  if (!dialect.has_extras) return first == '\0' ? std::optional(dialect) : std::nullopt;
  ByteReader extras = entry.take(entry.unsigned_leb());
  for (char letter = 0; (letter = letters.fixed<char>()) != '\0';) {
    if (letter == 'R') {
      dialect.pointer_encoding = extras.fixed<uint8_t>();
    } else if (letter == 'P') {
      extras.formatted(extras.fixed<uint8_t>());
    } else if (letter == 'L') {
      extras.take(1);
    } else if (letter == 'S') {
      dialect.is_signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // AArch64's second key for return addresses, and its tagged stacks.
      return std::nullopt;
    }
  }
  return extras.has_failed() ? std::nullopt : std::optional(dialect);
}

struct Description {
  FrameDialect dialect;
  ByteReader common, own;  // Their instructions.
  AddressRange code;       // Without the bias.
};

std::optional<Description> read_description(const UnwindTables& tables, uintptr_t address) {
  auto [own, link] = open_entry(tables, address);
  auto [common, no_link] = open_entry(tables, link);
  const std::optional<FrameDialect> dialect = read_dialect(common);
  if (!dialect || no_link != 0) return std::nullopt;

  const uintptr_t start = own.pointer(dialect->pointer_encoding);
  const uint64_t length = own.formatted(dialect->pointer_encoding);
  if (dialect->has_extras) own.take(own.unsigned_leb());
  if (own.has_failed()) return std::nullopt;
  return Description{*dialect, common, own, {start, start + length}};
}

}  // namespace

bool find_recipes(const UnwindTables& tables, uintptr_t pc, FrameRecipes& recipes) {
  const auto found =
      read_description(tables, tables.description != 0 ? tables.description : find_description(tables, pc));
  const uintptr_t place = pc - tables.bias;
  if (!found || !found->code.contains(place) ||
      !run_frame_program(found->dialect, tables.header, found->common, found->own, {found->code.start, place},
                         recipes)) {
    return false;
  }
  recipes.function_start = found->code.start + tables.bias;
  return true;
}

bool has_search_table(const UnwindTables& tables) { return search_table_of(tables).count != 0; }

uintptr_t start_of_eh_frame(const UnwindTables& tables) {
  ByteReader reader(tables.readable, tables.header);
  const auto encodings = reader.fixed<std::array<uint8_t, 4>>();
  const uintptr_t start = reader.pointer(encodings[1]);
  return encodings[0] == 1 && !reader.has_failed() ? start : 0;
}

AddressRange entry_at(AddressRange readable, uintptr_t address) {
  ByteReader reader(readable, address);
  const auto length = reader.fixed<uint32_t>();
  reader.take(length != UINT32_MAX ? length : reader.fixed<uint64_t>());
  return reader.has_failed() ? AddressRange{} : AddressRange{address, reader.position()};
}

AddressRange described_code(const UnwindTables& tables) {
  const std::optional<Description> found = read_description(tables, tables.description);
  if (!found || found->code.start == 0) return {};
  return {found->code.start + tables.bias, found->code.end + tables.bias};
}

}  // namespace heapmon
