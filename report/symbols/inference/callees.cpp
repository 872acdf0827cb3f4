#include "report/symbols/inference/callees.h"

#include <algorithm>

#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

// A stub is a jump through its slot. Before that it may have a mark for the processor's branch tracking, and may work
// out the slot's address. Returns 0 for any other code.
uint64_t slot_of_stub(const ElfFile& file, uint64_t address) {
  constexpr int kLongestStub = 6;
  const uint32_t allowed = processor_of(file).stub_registers;
  auto step = decode(file, address);
  for (int count = 0; step && count < kLongestStub; ++count, step = decode(file, step->next)) {
    if (step->operation == Operation::jump) return step->source.kind == Operand::Kind::memory ? step->source.value : 0;
    const bool is_to_register = step->target.kind == Operand::Kind::in_register;
    const bool is_mark =
        step->operation == Operation::other && step->target.kind == Operand::Kind::none && step->written_registers == 0;
    if (is_to_register ? (allowed >> step->target.base & 1) == 0 : !is_mark) break;
  }
  return 0;
}

}  // namespace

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
  const Processor& processor = processor_of(*module_.binary());
  const auto& sections = module_.binary()->sections();
  const auto got = std::ranges::find(sections, ".got", &ElfFile::Section::name);
  GElf_Rela entry;
  for (int index = 0; gelf_getrela(entries, index, &entry) != nullptr; ++index) {
    const auto type = GELF_R_TYPE(entry.r_info);
    GElf_Sym symbol;
    // AArch64 code reaches even its own module's globals through the table.
    if (type == processor.relative_relocation && got != sections.end() &&
        entry.r_offset - got->header.sh_addr < got->header.sh_size) {
      slots_[entry.r_offset] = {{}, static_cast<uint64_t>(entry.r_addend)};
    }
    if (type != processor.jump_slot_relocation && type != processor.data_slot_relocation) continue;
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
  const auto [entry, is_new] = stubs_.try_emplace(address);
  if (is_new) entry->second = in_slot(slot_of_stub(*module_.binary(), address));
  return entry->second;
}

}  // namespace heapmon::symbols
