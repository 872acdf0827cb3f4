#include "report/trace/blocked_stack.h"

#include "core/arch/registers.h"
#include "report/symbols/inference/instruction.h"
#include "report/symbols/module_files.h"

namespace heapmon::trace {
namespace {

using symbols::ElfFile;
using symbols::Instruction;
using symbols::Operand;
using symbols::Operation;

constexpr uint64_t kWord = 8;
constexpr uint64_t kMostArgumentBytes = 256;  // Pushed for the call that is under way.
constexpr uint64_t kMostEntryBytes = 32;      // From a function's start to where it has set its frame pointer.
constexpr int kMostRules = 256;

bool is_register(const Operand& operand, int number) {
  return operand.kind == Operand::Kind::in_register && operand.base == number;
}

// The offset after `mov rbp, rsp`, where an unwind rule begins.
std::optional<uint64_t> find_frame_setup(const ElfFile& file, const Image& image, uint64_t address) {
  constexpr uint64_t kMoveBytes = 3;
  for (int rules = 0; rules < kMostRules; ++rules) {
    const std::optional<uint64_t> start = start_of_frame_pointer_rule(image, address);
    if (!start && rules == 0) break;
    if (start) {
      const auto move = symbols::decode(file, *start - image.bias - kMoveBytes);
      if (move && move->operation == Operation::copy && is_register(move->target, kFramePointer) &&
          is_register(move->source, kStackPointer)) {
        return move->next;
      }
    }
    const std::optional<uint64_t> any = start ? start : start_of_unwind_rule(image, address);
    if (!any) break;
    address = *any - 1;
  }
  return std::nullopt;
}

// As alloca, an over-aligned variable and a loop that probes a large frame do.
bool moves_stack_by_unknown_amount(const Instruction& step) {
  if (step.operation == Operation::other) return step.written_registers == 1U << kStackPointer;
  return is_register(step.target, kStackPointer) && step.source.kind != Operand::Kind::constant &&
         step.source.base != kFramePointer;
}

struct FrameShape {
  uint64_t least_bytes = 0;
  bool is_fixed = true;
};

FrameShape shape_of(const ElfFile& file, uint64_t setup, uint64_t offset) {
  FrameShape shape;
  bool is_entry = true;
  auto step = symbols::decode(file, setup);
  for (; step && step->next <= offset; step = symbols::decode(file, step->next)) {
    const bool probes_in_loop =
        is_entry && step->is_jump() && static_cast<uint64_t>(step->source.value) < step->address;
    if (probes_in_loop || moves_stack_by_unknown_amount(*step)) shape.is_fixed = false;
    if (step->is_jump() || step->operation == Operation::call) is_entry = false;
    if (!is_entry) continue;
    if (step->operation == Operation::push) shape.least_bytes += kWord;
    if (step->operation == Operation::add && is_register(step->target, kStackPointer) &&
        step->source.kind == Operand::Kind::constant) {
      shape.least_bytes -= step->source.value;
    }
  }
  // What follows an unknown instruction is unknown too.
  shape.is_fixed = shape.is_fixed && step.has_value();
  return shape;
}

std::optional<uint64_t> find_frame_pointer(const ProcessView& process, const Images& images, const RawStack& stack) {
  const RawFrame& frame = stack.frames.back();
  if (frame.image == nullptr) return std::nullopt;
  const Image& image = *frame.image;
  const auto file = symbols::find_module_files(identity_of(image), {.pid = process.live_thread()}).binary;
  const auto setup = file ? find_frame_setup(*file, image, frame.address) : std::nullopt;
  if (!setup) return std::nullopt;
  const FrameShape shape = shape_of(*file, *setup, frame.address - image.bias);

  // The return address lies just above. Unwritten variables may hold old ones, so where the frame's size is unknown
  // only a call of this very function will do.
  const auto is_return_address = [&](uint64_t word) {
    const Image* caller = images.at(word);
    if (shape.is_fixed) return caller != nullptr && start_of_unwind_rule(*caller, word - 1).has_value();
    const auto call = caller == &image ? symbols::call_before(*file, word - image.bias) : std::nullopt;
    return call && *setup - call->source.value <= kMostEntryBytes;
  };
  const uint64_t lowest = frame.stack_pointer + shape.least_bytes;
  for (uint64_t base = lowest; !shape.is_fixed || base <= lowest + kMostArgumentBytes; base += kWord) {
    const auto word = process.read<uint64_t>(base + kWord);
    if (!word) break;
    if (is_return_address(*word)) return base;
  }
  return std::nullopt;
}

}  // namespace

RawStack unwind_blocked(const ProcessView& process, Images& images, format::SampledRegisters registers,
                        size_t max_frames) {
  RawStack stack = images.unwind(registers, max_frames);
  if (stack.is_whole || stack.frames.size() == max_frames || registers.has(kFramePointer)) return stack;
  const std::optional<uint64_t> frame_pointer = find_frame_pointer(process, images, stack);
  if (!frame_pointer) return stack;
  registers.set(kFramePointer, *frame_pointer);
  return images.unwind(registers, max_frames);
}

format::SampledRegisters registers_at_call(const ProcessView& /*process*/, const Images& /*images*/, uint64_t slot,
                                           uint64_t return_address) {
  format::SampledRegisters registers{};
  registers.set(kProgramCounter, return_address - 1);
  registers.set(kStackPointer, slot - kReturnAddressOffset);
  return registers;
}

}  // namespace heapmon::trace
