// When the linker discards a function, as with --gc-sections, its lines stay in the table and start at address 0. Those
// of a large function then overlap real code. libdw sorts all rows by address, after which nobody can tell them apart.
// This runs a unit's line program itself, and leaves out each sequence of rows that starts below the module's code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace heapmon::symbols {

class LineTable {
 public:
  struct Row {
    uint64_t address;
    uint32_t file, line;  // The file is an index into the unit's list.
    bool ends_sequence;
  };

  // `program` starts at the unit's header in .debug_line. A damaged program gives the sequences before the damage.
  LineTable(std::span<const uint8_t> program, uint64_t lowest_code);

  [[nodiscard]] std::optional<Row> row_at(uint64_t address) const;
  // Of those at exactly that address. At a function's start it has the function's own line, whatever was inlined there.
  [[nodiscard]] std::optional<Row> first_row_at(uint64_t address) const;

 private:
  std::vector<Row> rows_;
};

}  // namespace heapmon::symbols
