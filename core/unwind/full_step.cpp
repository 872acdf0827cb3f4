#include "core/unwind/full_step.h"

#include <optional>

#include "core/os/shield.h"
#include "core/unwind/expression.h"

namespace heapmon {
namespace {

using Kind = Recipe::Kind;

std::optional<uintptr_t> follow(const Recipe& recipe, uintptr_t base, const Registers& registers,
                                const UnwindTables& tables, StackMemory& memory) {
  const auto offset = static_cast<uintptr_t>(int64_t{recipe.value});
  std::optional<uintptr_t> value = base + offset;
  if (recipe.kind == Kind::register_plus) {
    return recipe.source < kRegisters ? std::optional(registers[recipe.source] + offset) : std::nullopt;
  }
  if (recipe.kind == Kind::expression || recipe.kind == Kind::at_expression) {
    value = evaluate(tables.expression(recipe.value), base, registers, memory);
  }
  // Unwind data may have given any stack pointer, so none is vouched for.
  const bool is_in_memory = recipe.kind == Kind::at_base_plus || recipe.kind == Kind::at_expression;
  return value && is_in_memory && !memory.read(0, *value, *value) ? std::nullopt : value;
}

bool is_at_signal_return(uintptr_t address) {
  const auto* code = reinterpret_cast<const uint32_t*>(address);
  return is_readable(address) && is_signal_return(code[0], code[1]);
}

}  // namespace

bool recipes_of(const std::optional<FrameGuess>& guess, FrameRecipes& recipes) {
  if (!guess) return false;
  recipes = {};
  const size_t source = guess->is_from_frame_pointer ? kFramePointer : kStackPointer;
  recipes.base = {Kind::register_plus, static_cast<uint8_t>(source), guess->base};
  if (guess->return_address != 0) recipes.registers[kReturnAddress] = {Kind::at_base_plus, 0, guess->return_address};
  if (guess->frame_pointer != 0) recipes.registers[kFramePointer] = {Kind::at_base_plus, 0, guess->frame_pointer};
  return true;
}

bool find_step_recipes(const UnwindTables& tables, uintptr_t pc, FrameRecipes& recipes) {
  const bool is_described = find_recipes(tables, pc - 1, recipes);
  if (kIsSignalReturnDescribed || (is_described && !recipes.is_signal_frame)) return is_described;
  // Another signal may have come between its two instructions.
  const uintptr_t address = pc / 4 * 4;
  const bool was_interrupted = pc != address;
  if (!is_at_signal_return(address) && !(was_interrupted && is_at_signal_return(address - 4))) {
    if constexpr (kHasLinkRegister) {
      if (!is_described && was_interrupted)
        return recipes_of(guess_interrupted_frame({tables.readable.start, tables.readable.end, is_readable}, address),
                          recipes);
    }
    return is_described;
  }
  recipes = {{Kind::register_plus, kStackPointer, 0}, {}, true, address};
  for (size_t number = 0; number < kRegisters; ++number) {
    recipes.registers[number] = {Kind::at_base_plus, 0, place_in_signal_frame(number)};
  }
  return true;
}

StepResult step_fully(FullFrame& frame, const UnwindTables& tables, StackMemory& memory) {
  FrameRecipes recipes;
  if (!find_step_recipes(tables, frame.pc(), recipes)) return StepResult::unknown;
  const Recipe& return_address = recipes.registers[kReturnAddress];
  if (return_address.kind == Kind::undefined) return StepResult::outermost;
  const std::optional<uintptr_t> base = follow(recipes.base, 0, frame.registers, tables, memory);
  const bool has_return_address =
      return_address.kind != Kind::unchanged ||
      without_signature(frame.registers[kReturnAddress]) != frame.registers[kProgramCounter];
  if (!base || !has_return_address) return StepResult::unknown;

  Registers next = frame.registers;
  next[kStackPointer] = *base;
  for (size_t number = 0; number < kRegisters; ++number) {
    const Recipe& recipe = recipes.registers[number];
    if (recipe.kind == Kind::unchanged || recipe.kind == Kind::undefined) continue;
    const std::optional<uintptr_t> value = follow(recipe, *base, frame.registers, tables, memory);
    if (!value) return StepResult::unknown;
    next[number] = *value;
  }
  if (recipes.registers[kProgramCounter].kind == Kind::unchanged) {
    next[kProgramCounter] = without_signature(next[kReturnAddress]);
  }
  const uintptr_t slot = return_address.kind == Kind::unchanged ? frame.return_address_slot : 0;
  frame = {next, recipes.is_signal_frame,
           return_address.kind == Kind::at_base_plus ? *base + return_address.value : slot};
  return next[kProgramCounter] != 0 ? StepResult::stepped : StepResult::outermost;
}

UnwindTables find_unwind_tables(uintptr_t pc) {
  const auto [map, mapped, header] = find_module_with_unwind_data(pc);
  if (map == nullptr) return {};
  // For a program whose segments lie apart, the loader gives only the one that holds the address.
  return {mapped.contains(header) ? mapped : LoadedObject(map).extent(), header};
}

bool has_signal_interrupted(AddressRange code) {
  return shielded([code] {
    StackMemory memory{};
    FullFrame frame{};
    capture_registers(frame.registers);
    bool is_past_handler = false;
    for (int depth = 0; depth < 1024; ++depth) {
      if (step_fully(frame, find_unwind_tables(frame.pc() - 1), memory) != StepResult::stepped) break;
      is_past_handler |= frame.was_interrupted;
      if (is_past_handler && code.contains(frame.pc() - 1)) return true;
    }
    return false;
  });
}

}  // namespace heapmon
