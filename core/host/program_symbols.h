// The loader maps only an executable's exported symbols, and an allocator that is linked into it may export none.
// This reads the full symbol table, and the code, from the executable's file. It uses no malloc, and gives each page
// back once it is read, so that a large program's resident size does not grow. Any thread may call.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/host/loaded_object.h"
#include "core/host/module_file.h"

namespace heapmon {

struct ProgramSymbol {
  std::string_view name;  // It lives as long as the ProgramSymbols.
  AddressRange range;
  bool is_function, is_local;
};

inline ProgramSymbol program_symbol(std::string_view name, const ElfW(Sym) & symbol, const link_map* module) {
  const uintptr_t start = module->l_addr + symbol.st_value;
  return {name,
          {start, start + symbol.st_size},
          ELF64_ST_TYPE(symbol.st_info) == STT_FUNC,
          ELF64_ST_BIND(symbol.st_info) == STB_LOCAL};
}

class ProgramSymbols {
 public:
  // It has no symbols and no code if the file cannot be read, or is not the one that was loaded.
  explicit ProgramSymbols(const link_map* module = LoadedObject::first());

  // Calls `visit(symbol)` for each function and variable. A stripped file has only the exported ones.
  template <class Visit>
  void for_each_symbol(Visit visit) const {
    constexpr size_t kSymbolsAtOnce = 16384;
    for (size_t index = 0; index < symbols_.size(); ++index) {
      if (index % kSymbolsAtOnce == kSymbolsAtOnce - 1) file_.forget_pages();
      const ElfW(Sym)& symbol = symbols_[index];
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names_.size() || (type != STT_FUNC && type != STT_OBJECT)) {
        continue;
      }
      visit(program_symbol(&names_[symbol.st_name], symbol, module_));
    }
  }

  // Calls `visit(bytes, address)` for the code, in pieces that overlap by the length of an instruction.
  template <class Visit>
  void for_each_piece_of_code(Visit visit) const {
    constexpr size_t kPiece = 1 << 20, kOverlap = 16;
    for (const ElfW(Shdr) & section : file_.sections()) {
      if ((section.sh_flags & SHF_EXECINSTR) == 0 || section.sh_type != SHT_PROGBITS) continue;
      const std::span<const uint8_t> code = file_.array_at<uint8_t>(section.sh_offset, section.sh_size);
      for (size_t at = 0; at < code.size(); at += kPiece) {
        visit(code.subspan(at, std::min(kPiece + kOverlap, code.size() - at)), module_->l_addr + section.sh_addr + at);
        file_.forget_pages();
      }
    }
  }

 private:
  const link_map* module_;
  ModuleFile file_;
  std::span<const ElfW(Sym)> symbols_;
  std::span<const char> names_;
};

}  // namespace heapmon
