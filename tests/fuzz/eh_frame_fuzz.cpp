// libFuzzer target: any bytes, taken as a module's .eh_frame_hdr and what follows it, are read without leaving them,
// and the short Rule made from them steps to the same caller as the full recipes do.
#include <array>
#include <cstdlib>
#include <numeric>

#include "core/unwind/full_step.h"
#include "core/unwind/rule.h"

namespace heapmon::test {
namespace {

constexpr size_t kTableOffset = 12, kMostFunctions = 16;

void step_both_ways(const UnwindTables& tables, uintptr_t pc) {
  static std::array<uintptr_t, 512> stack;
  if (stack[0] == 0) std::iota(stack.begin(), stack.end(), 1);
  const auto bottom = reinterpret_cast<uintptr_t>(stack.data());
  StackMemory memory;
  memory.reset({bottom, bottom + sizeof stack});
  FullFrame frame{};
  frame.registers.fill(bottom + sizeof stack / 2);
  frame.registers[kStackPointer] = bottom + sizeof stack / 4;
  frame.registers[kProgramCounter] = pc;
  const Registers before = frame.registers;

  const Rule rule = make_rule(tables, pc);
  const StepResult result = step_fully(frame, tables, memory);
  if (rule.kind == Rule::Kind::unknown && result != StepResult::unknown) std::abort();
  if (rule.kind == Rule::Kind::outermost && result != StepResult::outermost) std::abort();
  if (rule.kind > Rule::Kind::from_bp || result != StepResult::stepped) return;
  const uintptr_t base = before[rule.kind == Rule::Kind::from_sp ? kStackPointer : kFramePointer] + rule.offset;
  const uintptr_t bp =
      rule.bp_slot != 0 ? StackMemory::word_at(base + rule.bp_slot * sizeof base) : before[kFramePointer];
  if (frame.sp() != base || frame.pc() != StackMemory::word_at(base + kReturnAddressOffset) ||
      frame.registers[kFramePointer] != bp) {
    std::abort();
  }
}

}  // namespace
}  // namespace heapmon::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace heapmon;
  const auto header = reinterpret_cast<uintptr_t>(data);
  const UnwindTables tables{{header, header + size}, header};
  ByteReader table(tables.readable, header + test::kTableOffset);
  for (size_t function = 0; function < test::kMostFunctions && !table.has_failed(); ++function) {
    const uintptr_t start = header + table.fixed<std::array<int32_t, 2>>()[0];
    for (const uintptr_t distance : {1, 12, 40}) test::step_both_ways(tables, start + distance);
  }
  return 0;
}
