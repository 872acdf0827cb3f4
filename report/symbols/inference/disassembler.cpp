#include "report/symbols/inference/disassembler.h"

#include <array>
#include <mutex>

// Capstone's archive refers to a dozen processors, whose tables hold 70,000 pointers. Relocating them would double the
// time that the command takes to start, and every profiled process waits for that at its exit. With these stand-ins
// the linker leaves the others out.
#define HEAPMON_WITHOUT(processor)                                         \
  extern "C" cs_err processor##_global_init(void*) { return CS_ERR_ARCH; } \
  extern "C" cs_err processor##_option(void*, cs_opt_type, size_t) { return CS_ERR_ARCH; }
// NOLINTBEGIN(readability-identifier-naming)
HEAPMON_WITHOUT(ARM)
HEAPMON_WITHOUT(EVM)
HEAPMON_WITHOUT(M680X)
HEAPMON_WITHOUT(M68K)
HEAPMON_WITHOUT(Mips)
HEAPMON_WITHOUT(PPC)
HEAPMON_WITHOUT(Sparc)
HEAPMON_WITHOUT(SystemZ)
HEAPMON_WITHOUT(TMS320C64x)
HEAPMON_WITHOUT(XCore)
// NOLINTEND(readability-identifier-naming)
#undef HEAPMON_WITHOUT

namespace heapmon::symbols {

Disassembler::Disassembler(cs_arch architecture, cs_mode mode) {
  // Capstone 4 sorts a global table, with no lock, when it decodes its first instruction.
  static std::mutex first_use;
  const std::scoped_lock lock(first_use);
  if (cs_open(architecture, mode, &handle_) != CS_ERR_OK) return;
  if (cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK) instruction_ = cs_malloc(handle_);
  read(std::array<uint8_t, 4>{}, 0);
}

Disassembler::~Disassembler() {
  if (instruction_ != nullptr) cs_free(instruction_, 1);
  cs_close(&handle_);
}

const cs_insn* Disassembler::read(std::span<const uint8_t> code, uint64_t address) {
  const uint8_t* bytes = code.data();
  size_t size = code.size();
  const bool is_known =
      instruction_ != nullptr && size != 0 && cs_disasm_iter(handle_, &bytes, &size, &address, instruction_);
  return is_known ? instruction_ : nullptr;
}

}  // namespace heapmon::symbols
