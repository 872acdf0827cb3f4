// Source frames from a module's DWARF.
//
// libdw's own searches by address are linear, or need .debug_aranges, which clang omits. This keeps sorted ranges
// at three levels (units, a unit's functions, the calls inlined in a function), each built when first needed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/symbols/die.h"
#include "report/symbols/elf_file.h"
#include "report/symbols/line_table.h"
#include "report/symbols/module_identity.h"
#include "report/symbols/source_frame.h"
#include "report/symbols/split_units.h"

namespace heapmon::symbols {

class DebugInfo {
 public:
  // Null if the DWARF cannot be read. What is found amiss, then or later, is put in `fault`.
  // The arguments must outlive the result.
  static std::unique_ptr<DebugInfo> open(const ElfFile& file, const ModuleSearch& search,
                                         std::atomic<DebugFault>& fault);

  // Innermost first; empty if no unit covers the address. A function that DWARF does not describe has no name.
  std::vector<SourceFrame> frames_at(uint64_t address);

  // The function that holds the address, then each call inlined there, outermost first.
  std::vector<Die> functions_at(uint64_t address);

  Die function_at(uint64_t address);  // The first of those, or null.
  Die unit_at(uint64_t address);
  bool lacks_split_unit(uint64_t address);
  // The file of the function that starts at the address, by the line table alone; empty if unknown.
  std::string file_at_start_of(uint64_t function);
  Language language_of(const Die& die);
  DieTree& tree() { return tree_; }
  [[nodiscard]] Dwarf* dwarf() const { return dwarf_.get(); }

 private:
  struct Closer {
    void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
  };
  template <typename Value>
  struct Range {
    uint64_t start, end;
    Value value;
  };
  struct Unit {
    Die lines;    // With split DWARF, the skeleton;
    Die entries;  // and the unit in the .dwo file.
    std::vector<Range<Die>> functions;
    bool has_local_functions = false;  // Whether `functions` includes those defined inside others.
    uint64_t discarded_end = 0;        // The linker leaves the lines of discarded functions at address 0.
    bool is_split_missing = false;
    std::optional<LineTable> kept_lines;
  };
  struct Line {
    const char* file;
    int number;
  };

  DebugInfo(const ElfFile& file, const ModuleSearch& search, std::atomic<DebugFault>& fault);
  const LineTable& kept_lines(Unit& unit);
  Line line_at(Unit& unit, uint64_t address);
  void list_units();
  Unit* find_unit(uint64_t address);
  void list_functions(Unit& unit, bool with_local);
  void add_functions(Unit& unit, const Die& scope, int depth);
  const std::vector<Range<Die>>& inlined_calls(const Die& function);
  const SourceFrame& describe(const Die& function, const Unit& unit);
  const std::string& full_path(const char* file, const Unit& unit);

  const ElfFile& file_;
  std::atomic<DebugFault>& fault_;
  uint64_t lowest_code_;
  SplitUnits split_units_;
  std::optional<ElfFile> shared_file_;
  std::unique_ptr<Dwarf, Closer> shared_dwarf_, dwarf_;
  DieTree tree_;
  std::vector<Range<Dwarf_Off>> unit_ranges_;
  std::unordered_map<Dwarf_Off, Unit> units_;
  std::unordered_map<const void*, std::vector<Range<Die>>> inlined_calls_;
  std::unordered_map<const void*, SourceFrame> descriptions_;
  std::unordered_map<const char*, std::string> paths_;
};

}  // namespace heapmon::symbols
