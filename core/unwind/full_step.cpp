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

}  // namespace

StepResult step_fully(FullFrame& frame, const UnwindTables& tables, StackMemory& memory) {
  FrameRecipes recipes;
  if (!find_recipes(tables, frame.pc() - 1, recipes)) return StepResult::unknown;
  if (recipes.registers[kProgramCounter].kind == Kind::undefined) return StepResult::outermost;
  const std::optional<uintptr_t> base = follow(recipes.base, 0, frame.registers, tables, memory);
  if (!base || recipes.registers[kProgramCounter].kind == Kind::unchanged) return StepResult::unknown;

  Registers next = frame.registers;
  next[kStackPointer] = *base;
  for (size_t number = 0; number < kRegisters; ++number) {
    const Recipe& recipe = recipes.registers[number];
    if (recipe.kind == Kind::unchanged || recipe.kind == Kind::undefined) continue;
    const std::optional<uintptr_t> value = follow(recipe, *base, frame.registers, tables, memory);
    if (!value) return StepResult::unknown;
    next[number] = *value;
  }
  frame = {next, recipes.is_signal_frame};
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
