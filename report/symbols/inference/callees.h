// Says which function a call goes to, also through the procedure linkage table.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "report/symbols/inference/instruction.h"
#include "report/symbols/module_symbols.h"

namespace heapmon::symbols {

struct Callee {
  std::string_view symbol;  // Mangled; empty if unknown.
  uint64_t address = 0;     // 0 unless it is defined in this module.
};

class Callees {
 public:
  // The module's binary must have been found.
  explicit Callees(const ModuleSymbols& module);

  [[nodiscard]] Callee of(const Instruction& call) const;

  // What the loader puts in a slot of the global offset table; nothing for any other address.
  [[nodiscard]] Callee in_slot(uint64_t address) const;

 private:
  void add_slots(const ElfFile::Section& relocations);

  const ModuleSymbols& module_;
  std::unordered_map<uint64_t, Callee> slots_;
  mutable std::unordered_map<uint64_t, Callee> stubs_;
};

}  // namespace heapmon::symbols
