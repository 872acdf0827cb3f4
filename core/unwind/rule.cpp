#include "core/unwind/rule.h"

#include <optional>

#include "core/arch/instructions.h"
#include "core/os/system.h"
#include "core/unwind/expression.h"

namespace heapmon {
namespace {

using Kind = Recipe::Kind;

// The offset, if the expression is "the register plus an offset" followed by no more than the given operation.
std::optional<int32_t> offset_from(size_t number, ByteReader code, std::optional<uint8_t> then) {
  if (code.fixed<uint8_t>() != kOperationRegisterPlus + number) return std::nullopt;
  const int64_t offset = code.signed_leb();
  if (then && code.fixed<uint8_t>() != *then) return std::nullopt;
  if (code.has_more() || code.has_failed() || offset != static_cast<int32_t>(offset)) return std::nullopt;
  return static_cast<int32_t>(offset);
}

// If the frame is the kernel's, in its usual form.
std::optional<Rule> signal_frame_rule(const UnwindTables& tables, const FrameRecipes& recipes) {
  if (!recipes.is_signal_frame || recipes.base.kind != Kind::expression) return std::nullopt;
  const auto offset = offset_from(kStackPointer, tables.expression(recipes.base.value), kOperationDereference);
  const auto is_saved_at = [&](size_t number, int32_t distance) {
    const Recipe& recipe = recipes.registers[number];
    return recipe.kind == Kind::at_expression &&
           offset_from(kStackPointer, tables.expression(recipe.value), {}) == *offset + distance;
  };
  if (!offset || !is_saved_at(kProgramCounter, kInterruptedPcOffset) ||
      !is_saved_at(kFramePointer, kInterruptedBpOffset)) {
    return std::nullopt;
  }
  return Rule{*offset, 0, Rule::Kind::signal_frame, 0};
}

Rule rule_of(const UnwindTables& tables, const FrameRecipes& recipes) {
  const Recipe& base = recipes.base;
  const Recipe& bp = recipes.registers[kFramePointer];
  const Recipe& return_address = recipes.registers[kProgramCounter];
  if (return_address.kind == Kind::undefined) return {0, 0, Rule::Kind::outermost, 0};

  if (const std::optional<Rule> rule = signal_frame_rule(tables, recipes)) return *rule;

  const Rule unusual{0, 0, Rule::Kind::unusual, 0};
  if (recipes.is_signal_frame || recipes.registers[kStackPointer].kind != Kind::unchanged ||
      return_address.kind != Kind::at_base_plus || return_address.value != kReturnAddressOffset) {
    return unusual;
  }
  if (base.kind == Kind::expression) {
    const auto offset = offset_from(kFramePointer, tables.expression(base.value), kOperationDereference);
    const bool is_bp_at_bp =
        bp.kind == Kind::at_expression && offset_from(kFramePointer, tables.expression(bp.value), {}) == 0;
    return offset && is_bp_at_bp ? Rule{*offset, 0, Rule::Kind::through_bp, 0} : unusual;
  }
  if (base.source != kStackPointer && base.source != kFramePointer) return unusual;

  Rule rule{base.value, 0, base.source == kStackPointer ? Rule::Kind::from_sp : Rule::Kind::from_bp, 0};
  if (bp.kind == Kind::unchanged) return rule;
  constexpr int32_t kWord = sizeof(uintptr_t);
  if (bp.kind != Kind::at_base_plus || bp.value % kWord != 0 || bp.value >= 0 || bp.value < INT8_MIN * kWord) {
    return unusual;
  }
  rule.bp_slot = static_cast<int8_t>(bp.value / kWord);
  return rule;
}

}  // namespace

Rule make_rule(const UnwindTables& tables, uintptr_t pc) {
  FrameRecipes recipes;
  return find_recipes(tables, pc - 1, recipes) ? rule_of(tables, recipes) : kUnknownRule;
}

Rule guess_rule(AddressRange code, uintptr_t pc, uintptr_t lowest_start) {
  const std::optional<FrameGuess> guess = guess_frame({code.start, code.end, is_readable}, pc, lowest_start);
  if (!guess) return kUnknownRule;
  FrameRecipes recipes{};
  const size_t source = guess->is_from_frame_pointer ? kFramePointer : kStackPointer;
  recipes.base = {Kind::register_plus, static_cast<uint8_t>(source), guess->base};
  recipes.registers[kProgramCounter] = {Kind::at_base_plus, 0, guess->return_address};
  if (guess->frame_pointer != 0) recipes.registers[kFramePointer] = {Kind::at_base_plus, 0, guess->frame_pointer};
  Rule rule = rule_of({}, recipes);
  if (rule.kind == Rule::Kind::unusual) return kUnknownRule;
  rule.kind = guess->is_from_frame_pointer ? Rule::Kind::guessed_from_bp : Rule::Kind::guessed_from_sp;
  return rule;
}

}  // namespace heapmon
