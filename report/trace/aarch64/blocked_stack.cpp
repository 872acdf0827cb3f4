// Compilers keep a chain of *frame records*: the caller's x29 and the return address, side by side, at which x29
// points.
#include "report/trace/blocked_stack.h"

#include "report/trace/call_graph.h"

namespace heapmon::trace {
namespace {

constexpr uint64_t kMostFrameBytes = 64 << 10;

// The innermost function has its return address in the link register. Its caller has a record, whose return address
// follows a call of that caller. Old records may lie below it, so the unwind data must agree on where it is. If the
// caller has several calls that fit, nothing tells them apart, and the first stands for all.
std::optional<RawStack> unwind_from_leaf(const ProcessView& process, Images& images, format::SampledRegisters registers,
                                         size_t max_frames) {
  CallGraph calls(process, images);
  const uint64_t leaf = calls.function_around(registers.values[kProgramCounter]);
  const uint64_t lowest = registers.values[kStackPointer];
  for (uint64_t record = lowest; leaf != 0 && record < lowest + kMostFrameBytes; record += sizeof record) {
    const auto word = process.read<uint64_t>(record + sizeof record);
    if (!word) break;
    const uint64_t return_address = without_signature(*word);
    if (images.at(return_address) == nullptr) continue;
    const CallGraph::Targets& callers = calls.targets_of_call(return_address);
    // heapmon's hook for syscall stands between libc's function and a caller that names it.
    if (record == lowest && callers.functions.contains(leaf)) {
      RawStack stack =
          images.unwind(registers_at_call(process, images, record + sizeof record, return_address), max_frames - 1);
      const uint64_t address = registers.values[kProgramCounter];
      stack.frames.insert(stack.frames.begin(), {address, images.at(address), false, lowest});
      return stack;
    }
    for (const uint64_t caller : callers.functions) {
      for (const uint64_t link : calls.calls_between(caller, leaf)) {
        const auto place = place_of_saved_frame_pointer(*images.at(link - 1), link - 1);
        if (place && lowest + *place != record) continue;
        registers.set(kReturnAddress, link);
        registers.set(kFramePointer, record);
        RawStack stack = images.unwind(registers, max_frames);
        if (stack.is_whole || stack.frames.size() == max_frames) return stack;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

RawStack unwind_blocked(const ProcessView& process, Images& images, format::SampledRegisters registers,
                        size_t max_frames) {
  RawStack stack = images.unwind(registers, max_frames);
  if (stack.is_whole || stack.frames.size() != 1 || max_frames == 1 || registers.has(kFramePointer)) return stack;
  return unwind_from_leaf(process, images, registers, max_frames).value_or(std::move(stack));
}

format::SampledRegisters registers_at_call(const ProcessView& process, const Images& images, uint64_t slot,
                                           uint64_t return_address) {
  format::SampledRegisters registers{};
  const uint64_t record = process.read<uint64_t>(slot - sizeof slot).value_or(0);
  const auto place = place_of_saved_frame_pointer(*images.at(return_address), return_address - 1);
  registers.set(kProgramCounter, return_address - 1);
  registers.set(kFramePointer, record);
  // A rule that does not tell has no use for the stack pointer.
  registers.set(kStackPointer, record - place.value_or(0));
  return registers;
}

}  // namespace heapmon::trace
