// A file's functions and vtables, by address.
//
// A symbol covers its own extent and no more. In a stripped file most code lies between the exported symbols, and
// to name it after the one before would send the reader to the wrong function.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "report/symbols/elf_file.h"

namespace heapmon::symbols {

class SymbolTable {
 public:
  struct Symbol {
    uint64_t start;
    const char* name;  // Mangled.
    uint32_t size;
    uint8_t binding;
  };

  SymbolTable() = default;
  SymbolTable(const ElfFile& file, uint32_t section_type) { add(file, section_type); }
  void add(const ElfFile& file, uint32_t section_type);

  // Of several names for one function, the one that a caller would write.
  [[nodiscard]] const Symbol* covering(uint64_t address) const;

  [[nodiscard]] const Symbol* named(std::string_view name) const;  // Null if none. It looks at them all.

  // Whether identical code of different functions was folded here, so that any one name may be another's.
  [[nodiscard]] bool is_folded(uint64_t address) const;

  // The addresses of a few of a class's member functions, from its mangled name.
  [[nodiscard]] std::vector<uint64_t> members_of(std::string_view mangled_class) const;

 private:
  [[nodiscard]] std::span<const Symbol> aliases_before(uint64_t address) const;

  std::vector<Symbol> symbols_;
};

}  // namespace heapmon::symbols
