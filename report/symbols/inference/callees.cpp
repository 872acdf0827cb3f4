#include "report/symbols/inference/callees.h"

#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {

Callees::Callees(const ModuleSymbols& module) : module_(module) {
  for (const ElfFile::Section& section : module.binary()->sections()) {
    if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC) != 0) add_slots(section);
  }
}

void Callees::add_slots(const ElfFile::Section& relocations) {
  Elf* elf = module_.binary()->elf();
  Elf_Scn* table = elf_getscn(elf, relocations.header.sh_link);
  GElf_Shdr table_header;
  if (gelf_getshdr(table, &table_header) == nullptr) return;
  Elf_Data* entries = elf_getdata(relocations.handle, nullptr);
  Elf_Data* symbols = elf_getdata(table, nullptr);
  GElf_Rela entry;
  for (int index = 0; gelf_getrela(entries, index, &entry) != nullptr; ++index) {
    const auto type = GELF_R_TYPE(entry.r_info);
    GElf_Sym symbol;
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
    if (gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol) == nullptr) continue;
    if (const char* name = elf_strptr(elf, table_header.sh_link, symbol.st_name)) {
      slots_[entry.r_offset] = {name, symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value};
    }
  }
}

Callee Callees::in_slot(uint64_t address) const {
  const auto found = slots_.find(address);
  return found == slots_.end() ? Callee{} : found->second;
}

Callee Callees::of(const Instruction& call) const {
  const auto address = static_cast<uint64_t>(call.source.value);
  if (!call.source.is_address) return {};
  if (call.source.kind == Operand::Kind::memory) return in_slot(address);
  if (const auto* symbol = module_.symbol_table().covering(address)) {
    return symbol->start == address ? Callee{symbol->name, address} : Callee{};
  }
  // A stub is a jump through its slot, perhaps after a mark for the processor's branch tracking.
  auto stub = decode(*module_.binary(), address);
  if (stub && stub->operation == Operation::other && stub->written_registers == 0)
    stub = decode(*module_.binary(), stub->next);
  const bool is_stub = stub && stub->operation == Operation::jump && stub->source.kind == Operand::Kind::memory;
  return is_stub ? in_slot(stub->source.value) : Callee{};
}

}  // namespace heapmon::symbols
