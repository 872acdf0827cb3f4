#include "report/symbols/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "report/symbols/section_reader.h"

namespace heapmon::symbols {
namespace {

class LineProgram {
 public:
  explicit LineProgram(std::span<const uint8_t> bytes) : reader_(reader_of(bytes)) {
    const auto length = reader_.fixed<uint32_t>();
    const bool is_wide = length == UINT32_MAX;
    reader_ = reader_.take(is_wide ? reader_.fixed<uint64_t>() : length);
    const auto version = reader_.fixed<uint16_t>();
    if (version >= 5) reader_.take(2);  // The sizes of an address and of a segment selector.
    ByteReader header = reader_.take(is_wide ? reader_.fixed<uint64_t>() : reader_.fixed<uint32_t>());
    instruction_bytes_ = header.fixed<uint8_t>();
    header.take(version >= 4 ? 2 : 1);  // Operations in an instruction, and whether a row starts a statement.
    line_base_ = (header.fixed<uint8_t>() ^ 0x80) - 0x80;  // A signed byte.
    line_range_ = header.fixed<uint8_t>();
    first_special_ = header.fixed<uint8_t>();
    for (unsigned opcode = 1; opcode < first_special_; ++opcode) operand_counts_[opcode] = header.fixed<uint8_t>();
    if (header.has_failed() || line_range_ == 0) reader_.fail();
  }

  // Nothing at the end of the program.
  std::optional<LineTable::Row> next_row() {
    if (row_.ends_sequence) row_ = kFirstRow;
    while (reader_.has_more()) {
      if (run(reader_.fixed<uint8_t>())) return row_;
    }
    return std::nullopt;
  }

 private:
  static constexpr LineTable::Row kFirstRow{0, 1, 1, false};

  // Returns whether the instruction adds a row.
  bool run(uint8_t opcode) {
    if (opcode == 0) return run_extended(reader_.take(reader_.unsigned_leb()));
    if (opcode >= first_special_) {
      advance((opcode - first_special_) / line_range_);
      row_.line += line_base_ + (opcode - first_special_) % line_range_;
      return true;
    }
    switch (opcode) {
      case DW_LNS_advance_pc:
        advance(reader_.unsigned_leb());
        break;
      case DW_LNS_advance_line:
        row_.line += reader_.signed_leb();
        break;
      case DW_LNS_set_file:
        row_.file = reader_.unsigned_leb();
        break;
      case DW_LNS_const_add_pc:
        advance((UINT8_MAX - first_special_) / line_range_);
        break;
      case DW_LNS_fixed_advance_pc:
        row_.address += reader_.fixed<uint16_t>();
        break;
      default:
        for (unsigned operand = 0; operand < operand_counts_[opcode]; ++operand) reader_.unsigned_leb();
    }
    return opcode == DW_LNS_copy;
  }

  bool run_extended(ByteReader instruction) {
    const auto opcode = instruction.fixed<uint8_t>();
    if (opcode == DW_LNE_set_address) row_.address = instruction.fixed<uint64_t>();
    row_.ends_sequence = opcode == DW_LNE_end_sequence;
    return row_.ends_sequence;
  }

  void advance(uint64_t instructions) { row_.address += instructions * instruction_bytes_; }

  ByteReader reader_;
  unsigned instruction_bytes_ = 0, line_range_ = 0, first_special_ = 0;
  int line_base_ = 0;
  std::array<uint8_t, 256> operand_counts_{};
  LineTable::Row row_ = kFirstRow;
};

}  // namespace

LineTable::LineTable(std::span<const uint8_t> program, uint64_t lowest_code) {
  std::vector<std::vector<Row>> sequences(1);
  LineProgram lines(program);
  while (const std::optional<Row> row = lines.next_row()) {
    sequences.back().push_back(*row);
    if (row->ends_sequence) sequences.emplace_back();
  }
  sequences.pop_back();
  const auto start_of = [](const std::vector<Row>& rows) { return rows.front().address; };
  std::ranges::stable_sort(sequences, {}, start_of);
  // Of several for one place, as the copies of an inline function have, the first is kept.
  for (const std::vector<Row>& rows : sequences) {
    const uint64_t lowest = rows_.empty() ? lowest_code : rows_.back().address;
    if (start_of(rows) >= lowest && std::ranges::is_sorted(rows, {}, &Row::address))
      rows_.insert(rows_.end(), rows.begin(), rows.end());
  }
}

std::optional<LineTable::Row> LineTable::row_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(rows_, address, {}, &Row::address);
  return after == rows_.begin() || after[-1].ends_sequence ? std::nullopt : std::optional(after[-1]);
}

std::optional<LineTable::Row> LineTable::first_row_at(uint64_t address) const {
  std::optional<Row> first;
  for (auto row = std::ranges::lower_bound(rows_, address, {}, &Row::address);
       row != rows_.end() && row->address == address; ++row) {
    // Up to there, the rows are those of the function before.
    if (row->ends_sequence) first.reset();
    if (!first && !row->ends_sequence) first = *row;
  }
  return first;
}

}  // namespace heapmon::symbols
