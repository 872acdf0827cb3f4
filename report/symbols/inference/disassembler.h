// One of Capstone's decoders, with room for one instruction. An object is for one thread.
#pragma once

#include <capstone/capstone.h>

#include <cstdint>
#include <span>

namespace heapmon::symbols {

class Disassembler {
 public:
  Disassembler(cs_arch architecture, cs_mode mode);
  ~Disassembler();
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;

  // The instruction that `code` starts with, until the next call; null if Capstone does not know it.
  const cs_insn* read(std::span<const uint8_t> code, uint64_t address);

 private:
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

}  // namespace heapmon::symbols
