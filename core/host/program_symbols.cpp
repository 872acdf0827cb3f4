#include "core/host/program_symbols.h"

namespace heapmon {

ProgramSymbols::ProgramSymbols(const link_map* module)
    : module_(module), file_(module, module != LoadedObject::first() ? module->l_name : nullptr) {
  const std::span<const ElfW(Shdr)> sections = file_.sections();
  auto table = std::ranges::find(sections, SHT_SYMTAB, &ElfW(Shdr)::sh_type);
  if (table == sections.end()) table = std::ranges::find(sections, SHT_DYNSYM, &ElfW(Shdr)::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  names_ = file_.array_at<char>(sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
  if (names_.empty() || names_.back() != '\0') return;
  symbols_ = file_.array_at<ElfW(Sym)>(table->sh_offset, table->sh_size / sizeof(ElfW(Sym)));
}

}  // namespace heapmon
