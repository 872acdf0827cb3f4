#include "report/symbols/inference/instruction.h"

#include <array>

namespace heapmon::symbols {

const Processor& processor_of(const ElfFile& file) {
  static constexpr std::array kOnlyRegister{0};
  static const Processor kUnknown{.registers = 1, .argument_registers = kOnlyRegister};
  const Elf64_Ehdr* header = elf64_getehdr(file.elf());
  if (header == nullptr) return kUnknown;
  if (header->e_machine == EM_X86_64) return kX86Processor;
  return header->e_machine == EM_AARCH64 ? kAArch64Processor : kUnknown;
}

std::optional<Instruction> decode(const ElfFile& file, uint64_t address) {
  const Processor& processor = processor_of(file);
  return processor.decode == nullptr ? std::nullopt : processor.decode(file, address);
}

std::optional<Instruction> call_before(const ElfFile& file, uint64_t return_address) {
  for (const uint64_t length : processor_of(file).call_lengths) {
    const auto call = decode(file, return_address - length);
    if (call && call->operation == Operation::call && call->next == return_address && call->source.is_address)
      return call;
  }
  return std::nullopt;
}

}  // namespace heapmon::symbols
