#include "core/unwind/eh_frame.h"

#include <optional>

#include "core/unwind/frame_program.h"

namespace heapmon {
namespace {

// Searches the sorted table of .eh_frame_hdr for the last description that starts at or before `pc`.
uintptr_t find_description(const UnwindTables& tables, uintptr_t pc) {
  constexpr uint8_t kFourBytesFromHeader = 0x3b;
  ByteReader reader(tables.readable, tables.header);
  const auto [version, frames_encoding, count_encoding, table_encoding] = reader.fixed<std::array<uint8_t, 4>>();
  reader.formatted(frames_encoding);
  const uint64_t count = reader.formatted(count_encoding);
  if (version != 1 || table_encoding != kFourBytesFromHeader || count > UINT32_MAX) return 0;
  const uintptr_t table = reader.take(count * 8).position();
  if (reader.has_failed()) return 0;

  const auto field = [&](uint64_t entry, uint64_t column) {
    const auto offset = ByteReader(tables.readable, table + entry * 8 + column * 4).fixed<int32_t>();
    return tables.header + static_cast<uintptr_t>(int64_t{offset});
  };
  uint64_t low = 0;
  for (uint64_t high = count; low < high;) {
    const uint64_t middle = (low + high) / 2;
    if (field(middle, 0) <= pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low != 0 ? field(low - 1, 1) : 0;
}

ByteReader open_entry(const UnwindTables& tables, uintptr_t address) {
  ByteReader reader(tables.readable, address);
  const auto length = reader.fixed<uint32_t>();
  return reader.take(length != UINT32_MAX ? length : reader.fixed<uint64_t>());
}

// Reads a common entry up to its instructions.
std::optional<FrameDialect> read_dialect(ByteReader& entry) {
  const auto id = entry.fixed<uint32_t>();
  const auto version = entry.fixed<uint8_t>();
  ByteReader letters = entry;
  while (entry.fixed<char>() != '\0') {
  }
  FrameDialect dialect{};
  dialect.code_unit = entry.unsigned_leb();
  dialect.data_unit = entry.signed_leb();
  const uint64_t return_register = version == 1 ? entry.fixed<uint8_t>() : entry.unsigned_leb();
  if (id != 0 || (version != 1 && version != 3) || return_register != kProgramCounter) return std::nullopt;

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
    } else {
      return std::nullopt;
    }
  }
  return extras.has_failed() ? std::nullopt : std::optional(dialect);
}

}  // namespace

bool find_recipes(const UnwindTables& tables, uintptr_t pc, FrameRecipes& recipes) {
  ByteReader description = open_entry(tables, find_description(tables, pc));
  const uintptr_t link = description.position();
  ByteReader common = open_entry(tables, link - description.fixed<uint32_t>());
  const std::optional<FrameDialect> dialect = read_dialect(common);
  if (!dialect) return false;

  const uintptr_t start = description.pointer(dialect->pointer_encoding);
  const uint64_t length = description.formatted(dialect->pointer_encoding);
  if (dialect->has_extras) description.take(description.unsigned_leb());
  if (description.has_failed() || pc - start >= length) return false;
  if (!run_frame_program(*dialect, tables.header, common, description, {start, pc}, recipes)) return false;
  recipes.function_start = start;
  return true;
}

}  // namespace heapmon
